"""Follows logs as they are written, by polling."""

import time
from collections.abc import Iterator
from itertools import filterfalse
from math import inf
from typing import Final

from condorwatch import clock
from condorwatch.producers.attribution.attributor import AttributionState, PollState
from condorwatch.producers.faults import cleared, fault
from condorwatch.producers.formats.table import DAGMAN_OUT, NODES_LOG
from condorwatch.producers.tail.finder import Finder
from condorwatch.producers.tail.hang_timeout import HUNG_REASON, HangTimeout, Runner
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.producers.tail.merge import merge, read_size
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.producers.tail.poll_schedule import PollSchedule
from condorwatch.producers.tail.watched_path import WatchedPath
from condorwatch.schema.transitions import Event, Transition

_LOOKS_A_SECOND: Final = 2000  # calls of stat on idle logs, which a file server can bear
_TICK_EVERY_S: Final = 1.0  # timestamps are no finer
_TIMESTAMP_GRAIN_S: Final = 1.0  # what is written now may be dated this much earlier
_FRESH_S: Final = 15  # the output files of a job that ended this lately may still be arriving
_MANY_LOGS: Final = 2000  # above this, memory matters more than the cost of shrinking descriptions
_HUNG_S: Final = 5  # a shorter stall of a file system is not worth a fault
_BACKLOG_SIZE: Final = 2**21  # a log with more unread bytes is read a little in each poll
_TURN_SHARE: Final = 0.5  # of the poll interval, for long work, so that it delays no live log
# Transitions a second. A worker takes about three times as many, so no queue forms in Kafka.
_BACKLOG_RATE: Final = 12_000
_BACKLOG_PASS_S: Final = 2  # logs join and leave a backlog this often, as that visits all of them
_LOGS_AT_ONCE: Final = 100  # opened between two chances to pause


class Follower:
    """Reads what is new in the logs, without letting a large or hung one delay the others."""

    def __init__(
        self, logs: OpenLogs, finder: Finder, shared: AttributionState, interval: float
    ) -> None:
        self.timeout = HangTimeout()
        self.turn_s = interval * _TURN_SHARE
        self._turn_size = interval * _BACKLOG_RATE
        self._logs = logs
        self._finder = finder
        self._shared = shared
        self._schedule: PollSchedule[LogStream] = PollSchedule(_LOOKS_A_SECOND)
        self._backlog: dict[LogStream, None] = {}
        self._pass: Iterator[list[Transition]] | None = None  # over the backlog, across polls
        self._failing: dict[LogStream, None] = {}
        self._reported: set[tuple[str, str]] = set()
        self._caught_up = False
        self._next_tick = 0.0
        self._swept = 0.0
        self._clock = 0.0  # every log has been read up to this time

    def state(self) -> PollState:
        many_logs = len(self._logs.streams) > _MANY_LOGS
        return PollState(fresh_after=clock.now() - _FRESH_S, many_logs=many_logs)

    def read(self, state: PollState) -> Iterator[list[Transition]]:
        """Reads the logs that have changed, then new logs, and then some of the backlog."""
        if not self._caught_up:
            self._backlog = dict.fromkeys(self._logs.streams.values())
            self._find_sub_dags(list(self._backlog))
        freed = self.timeout.release()
        streams = self._changed([each for each in freed if isinstance(each, LogStream)])
        # Logs that repeat events are read first, so that the event logs are never behind them.
        streams.sort(key=lambda stream: stream.order, reverse=True)
        size = read_size(len(streams))
        self.timeout.run(
            [stream for stream in streams if stream.is_low], lambda stream: stream.fill(size, state)
        )
        for stream in streams:
            if stream.unread and stream.file.backlog > _BACKLOG_SIZE:
                self._defer(stream)
        yield from self._drain([stream for stream in streams if stream in self._schedule], state)
        paths = [each for each in freed if isinstance(each, WatchedPath)]
        found = self._finder.search(self.timeout.run, paths, final=False)
        yield from self._drain(self._admit(found), state)
        yield from self._catch_up(state)

    def faults_and_tick(self) -> list[Transition]:
        now, uptime, swept = clock.now(), time.monotonic(), self._schedule.swept
        reports = self._logs.take_faults(now) + self._read_faults(now)
        if uptime >= self._next_tick and self._caught_up:
            self._next_tick = uptime + _TICK_EVERY_S
            if swept > self._swept:
                self._swept, self._clock = swept, now - (uptime - swept) - _TIMESTAMP_GRAIN_S
            reports.append(Transition(self._clock, Event.TICK, behind=self.behind()))
        for each in reports:
            each.time = self._clock or min(each.time, self._logs.newest)
        return reports

    @property
    def caught_up(self) -> bool:
        """Whether every log that was found has been read to its end once."""
        return self._caught_up and not self._backlog

    def add_together(self, paths: list[WatchedPath]) -> Iterator[None]:
        """Opens the logs a few at a time, and then adds all to the backlog, to be merged."""
        streams: list[LogStream] = []
        for start in range(0, len(paths), _LOGS_AT_ONCE):
            for watched in paths[start : start + _LOGS_AT_ONCE]:
                self._finder.add(watched)
            streams += self._open(self._finder.search(self.timeout.run, [], final=False))
            yield None
        for stream in streams:
            if self._logs.streams.get(stream.id) is stream:
                self._defer(stream)

    def stop_following(self, paths: set[str]) -> None:
        self._logs.forget_paths(paths)
        for stream in list(self._logs.streams.values()) if paths else ():
            if {stream.file.base_path, stream.path} & paths and not self.timeout.holds_up(stream):
                self._remove(stream)

    def _remove(self, stream: LogStream) -> None:
        self._schedule.remove(stream)
        if stream in self._backlog:
            del self._backlog[stream]
            self._pass = None
        self._failing.pop(stream, None)
        self._logs.remove(stream)

    def _changed(self, freed: list[LogStream]) -> list[LogStream]:
        uptime = time.monotonic()
        looked = self.timeout.run(self._schedule.due(uptime), LogStream.look)
        changed = dict.fromkeys(stream for stream in freed + looked if stream.has_more)
        for stream in [each for each in changed if each.file.kind is DAGMAN_OUT]:
            for other in self._logs.of_same_dag(stream):
                if other.file.kind is NODES_LOG and not other.file.compressed:
                    other.mark_unread()  # it may change before `dagman.out` has been read
                    changed[other] = None
        streams = [stream for stream in changed if stream in self._schedule]
        for stream in streams:
            if not stream.error:
                self._schedule.mark_active(stream, uptime)
        return streams

    def _open(self, paths: list[WatchedPath]) -> list[LogStream]:
        streams = self._logs.open(paths) if paths else []
        self._find_sub_dags(streams)
        return streams

    def _admit(self, paths: list[WatchedPath]) -> list[LogStream]:
        """Takes in new logs, and returns those that can be read at once."""
        streams = self._open(paths)
        many = not self._caught_up or sum(stream.file.backlog for stream in streams) > _BACKLOG_SIZE
        for stream in streams:
            if many or any(each in self._backlog for each in self._logs.of_same_dag(stream)):
                self._defer(stream)
            else:
                self._schedule.add(stream)
                self._schedule.mark_active(stream, time.monotonic())
        return [stream for stream in streams if stream in self._schedule]

    def _find_sub_dags(self, streams: list[LogStream]) -> None:
        """A sub-DAG's events may be attributed before its parent's, and must name that parent."""
        if of_dags := [stream for stream in streams if stream.file.dag]:
            self.timeout.run(of_dags, lambda stream: stream.attributor.find_sub_dags())

    def _defer(self, stream: LogStream) -> None:
        for each in self._logs.of_same_dag(stream):
            self._schedule.remove(each)
            self._backlog[each] = None

    def _catch_up(self, state: PollState) -> Iterator[list[Transition]]:
        """The logs that exist at the start are read to their end, and a later backlog in turns."""
        if not self._caught_up:
            yield from self._pass_over_backlog(state, inf)
            self._caught_up = True
            return
        began, count = time.monotonic(), 0
        self._pass = self._pass or self._pass_over_backlog(state, began + _BACKLOG_PASS_S)
        for transitions in self._pass:
            yield transitions
            count += len(transitions)
            if count >= self._turn_size or time.monotonic() > began + self.turn_s:
                return
        self._pass = None

    def _pass_over_backlog(self, state: PollState, until: float) -> Iterator[list[Transition]]:
        yield from self._drain(list(self._backlog), state, until)
        for stream in list(self._backlog):
            related = self._logs.of_same_dag(stream)
            if not any(each.has_more and not self.timeout.holds_up(each) for each in related):
                del self._backlog[stream]
                self._schedule.add(stream)

    def _drain(
        self, streams: list[LogStream], state: PollState, until: float = inf
    ) -> Iterator[list[Transition]]:
        def rounds(run: Runner) -> Iterator[list[Transition]]:
            return merge(filterfalse(self.timeout.holds_up, streams), state, run)

        for transitions in self.timeout.iterate(rounds) if streams else ():
            self._shared.recent.age()
            yield transitions
            if time.monotonic() > until:
                break
        for stream in streams:
            if stream.has_more or self.timeout.holds_up(stream):
                continue
            self._logs.seek_successors(stream)
            if stream.gone:
                self._remove(stream)
            elif stream.error:
                self._failing[stream] = None
            else:
                self._failing.pop(stream, None)

    def _read_faults(self, now: float) -> list[Transition]:
        """Reports what has become unreadable or hung, and what no longer is."""
        unreadable = self._logs.unreadable(self._failing)
        reasons = {("unreadable", path): why for path, why in unreadable.items()}
        for item, since in self.timeout.stuck().items():
            if time.monotonic() - since > _HUNG_S:
                reasons["hung", item.path] = HUNG_REASON, None
        reports = [
            fault(now, *key, *why) for key, why in reasons.items() if key not in self._reported
        ]
        reports += [cleared(now, *key) for key in sorted(self._reported - reasons.keys())]
        self._reported = set(reasons)
        return reports

    def behind(self) -> tuple[str, ...]:
        streams = [*self._backlog, *self._failing]
        if self.timeout.stuck():
            streams += [stream for stream in self._schedule if self.timeout.holds_up(stream)]
        return self._logs.workflows_behind(streams)
