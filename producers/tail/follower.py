"""Follows logs as they are written, by polling."""

import time
from collections.abc import Iterator
from math import inf
from typing import Final

from condorwatch import clock
from condorwatch.producers.attribution.attributor import AttributionState
from condorwatch.producers.faults import cleared, fault
from condorwatch.producers.formats.kinds import Kind
from condorwatch.producers.tail.finder import Finder, WatchedPath
from condorwatch.producers.tail.hang_timeout import HUNG_REASON, HangTimeout
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.producers.tail.merge import merge, read_size, sliced
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.producers.tail.poll_schedule import PollSchedule
from condorwatch.schema.transitions import Event, Transition

_LOOKS_A_SECOND: Final = 2000
_TICK_EVERY_S: Final = 1.0
_STAMP_GRAIN_S: Final = 1.0  # what is written now may bear a stamp this much earlier
_FRESH_S: Final = 15
_CROWD: Final = 2000
_HUNG_S: Final = 5
_BACKLOG_SIZE: Final = 2**21  # logs with more than this are read alongside the others
_BACKLOG_TURN_S: Final = 0.3


class Follower:
    def __init__(self, logs: OpenLogs, finder: Finder, context: AttributionState) -> None:
        self.guard = HangTimeout()
        self._logs = logs
        self._finder = finder
        self._context = context
        self._rota: PollSchedule[LogStream] = PollSchedule(_LOOKS_A_SECOND)
        self._backlog = dict.fromkeys(logs.lanes.values())
        self._failing: dict[LogStream, None] = {}
        self._reported: set[tuple[str, str]] = set()
        self._caught_up = False
        self._next_tick = 0.0
        self._swept = 0.0
        self._clock = 0.0  # every log has been read up to this time

    def poll(self) -> Iterator[list[Transition]]:
        now, uptime = clock.now(), time.monotonic()
        self._context.fresh_after = now - _FRESH_S
        self._context.crowded = len(self._logs.lanes) > _CROWD
        freed = self.guard.release()
        lanes = self._changed([each for each in freed if isinstance(each, LogStream)], uptime)
        swept = self._rota.swept
        # Second-hand logs are read first, so that the event logs are never behind them.
        lanes.sort(key=lambda lane: lane.order, reverse=True)
        size = read_size(len(lanes))
        self.guard.run([lane for lane in lanes if lane.is_low], lambda lane: lane.fill(size))
        for lane in lanes:
            if lane.unread and lane.file.backlog > _BACKLOG_SIZE:
                self._defer(lane)
        yield from self._drain([lane for lane in lanes if lane in self._rota])
        spots = [each for each in freed if isinstance(each, WatchedPath)]
        yield from self._drain(self._admit(self._finder.search(self.guard.run, spots, False)))
        yield from self._catch_up()
        news = self._logs.take_faults(now) + self._trouble(now)
        if uptime >= self._next_tick and self._caught_up:
            self._next_tick = uptime + _TICK_EVERY_S
            if swept > self._swept:
                self._swept, self._clock = swept, now - (uptime - swept) - _STAMP_GRAIN_S
            news.append(Transition(self._clock, Event.TICK, behind=self.behind()))
        for each in news:
            each.time = self._clock or min(each.time, self._logs.newest)
        if news:
            yield news

    @property
    def caught_up(self) -> bool:
        """Whether every log that was found has been read to its end once."""
        return self._caught_up and not self._backlog

    def let_go(self, lane: LogStream) -> None:
        self._rota.remove(lane)
        self._backlog.pop(lane, None)
        self._failing.pop(lane, None)
        self._logs.remove(lane)

    def _changed(self, freed: list[LogStream], uptime: float) -> list[LogStream]:
        looked = self.guard.run(self._rota.due(uptime), LogStream.look)
        changed = dict.fromkeys(lane for lane in freed + looked if lane.has_more)
        for lane in [each for each in changed if each.file.kind is Kind.DAGMAN_OUT]:
            for other in self._logs.of_same_dag(lane):
                if other.file.kind is Kind.NODES and not other.file.zipped:
                    other.unread = True  # it may change before `dagman.out` has been read
                    changed[other] = None
        lanes = [lane for lane in changed if lane in self._rota]
        for lane in lanes:
            if not lane.error:
                self._rota.heat(lane, uptime)
        return lanes

    def _admit(self, spots: list[WatchedPath]) -> list[LogStream]:
        """Takes in new logs, and returns those that can be read at once."""
        lanes = self._logs.adopt(spots) if spots else []
        many = not self._caught_up or sum(lane.file.backlog for lane in lanes) > _BACKLOG_SIZE
        for lane in lanes:
            if many or any(each in self._backlog for each in self._logs.of_same_dag(lane)):
                self._defer(lane)
            else:
                self._rota.add(lane)
                self._rota.heat(lane, time.monotonic())
        return [lane for lane in lanes if lane in self._rota]

    def _defer(self, lane: LogStream) -> None:
        for each in self._logs.of_same_dag(lane):
            self._rota.remove(each)
            self._backlog[each] = None

    def _catch_up(self) -> Iterator[list[Transition]]:
        until = time.monotonic() + _BACKLOG_TURN_S if self._caught_up else inf
        yield from self._drain(list(self._backlog), until)
        self._caught_up = True
        for lane in list(self._backlog):
            related = self._logs.of_same_dag(lane)
            if not any(each.has_more and not self.guard.holds_up(each) for each in related):
                del self._backlog[lane]
                self._rota.add(lane)

    def _drain(self, lanes: list[LogStream], until: float = inf) -> Iterator[list[Transition]]:
        free = [lane for lane in lanes if not self.guard.holds_up(lane)]
        for transitions in merge(free, self.guard.run):
            self._context.recent.age()
            yield from sliced(transitions)
            if time.monotonic() > until:
                break
        for lane in free:
            if self.guard.holds_up(lane) or lane.has_more:
                continue
            self._logs.seek_successors(lane)
            if lane.gone:
                self.let_go(lane)
            elif lane.error:
                self._failing[lane] = None
            else:
                self._failing.pop(lane, None)

    def _trouble(self, now: float) -> list[Transition]:
        """Reports what has become unreadable or hung, and what no longer is."""
        unreadable = self._logs.unreadable(self._failing)
        reasons = {("unreadable", path): why for path, why in unreadable.items()}
        for item, since in self.guard.stuck().items():
            if time.monotonic() - since > _HUNG_S:
                reasons["hung", item.path] = HUNG_REASON, None
        news = [fault(now, *key, *why) for key, why in reasons.items() if key not in self._reported]
        news += [cleared(now, *key) for key in sorted(self._reported - reasons.keys())]
        self._reported = set(reasons)
        return news

    def behind(self) -> tuple[str, ...]:
        lanes = [*self._backlog, *self._failing]
        if self.guard.stuck():
            lanes += [lane for lane in self._rota if self.guard.holds_up(lane)]
        workflows = self._logs.unvouched().union(*[lane.scope.workflow_ids() for lane in lanes])
        return tuple(sorted(workflows))
