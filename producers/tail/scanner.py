"""Reads logs once, as they stand."""

from collections.abc import Iterator
from functools import partial
from math import floor, inf, nextafter

from condorwatch.producers.attribution.attributor import AttributionState, PollState
from condorwatch.producers.faults import fault
from condorwatch.producers.tail.finder import Finder
from condorwatch.producers.tail.hang_timeout import HUNG_REASON, HangTimeout
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.producers.tail.merge import merge
from condorwatch.producers.tail.named import NamedPath
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.schema.transitions import Event, Transition


class Scanner:
    """Reads every log to its end, or up to the time `at`. `Follower` is its live counterpart."""

    def __init__(self, logs: OpenLogs, finder: Finder, shared: AttributionState, at: float | None):
        self.timeout = HangTimeout.patient()
        self._logs = logs
        self._finder = finder
        self._shared = shared
        self._at = at
        self._has_read = False

    @property
    def newest(self) -> float:
        return max([self._logs.newest, *[each.last_time for each in self._logs.streams.values()]])

    def stop_at(self, at: float | None) -> None:
        self._at = at

    def state(self) -> PollState:
        """`at` includes its whole second, since only some logs have fractions."""
        until = inf if self._at is None else nextafter(floor(self._at) + 1, 0)
        return PollState(final=True, until=until)

    def search(self, final: bool) -> list[LogStream]:
        return self._logs.open(self._finder.search(self.timeout.run, [], final), self._at)

    def read(self, state: PollState) -> Iterator[list[Transition]]:
        self.search(final=True)
        streams = list(self._logs.streams.values())
        if self._has_read:
            streams = [each for each in self.timeout.run(streams, LogStream.look) if each.unread]
        else:  # if a DAG file hangs, so does its log, which is then reported
            workflows = self._shared.workflows
            HangTimeout.patient().run([NamedPath("")], lambda _: workflows.read_ancestry())
        self._has_read = True
        while streams:
            for transitions in self.timeout.iterate(partial(merge, streams, state)):
                self._shared.recent.age()
                yield transitions
            free = [stream for stream in streams if not self.timeout.holds_up(stream)]
            for stream in free:
                if stream.gone:
                    self._logs.note_loss(stream)
            rotated = [stream for stream in free if self._logs.seek_successors(stream)]
            streams = self.search(final=True) if rotated else []

    def faults_and_tick(self) -> list[Transition]:
        """A scan reports these only once, in `closing`."""
        return []

    def hung_paths(self) -> list[str]:
        """What blocked. Other files of the same device may have been skipped with it."""
        return sorted({item.path for item in self.timeout.stuck()})

    def closing(self, end: float) -> list[Transition]:
        streams = self._logs.streams.values()
        failed = [stream for stream in streams if stream.error]
        unreadable = self._logs.unreadable(failed)
        faults = self._logs.take_faults(end, final=True)
        faults += [fault(end, "unreadable", path, *unreadable[path]) for path in sorted(unreadable)]
        if hung := self.hung_paths():
            faults += [fault(end, "hung", path, HUNG_REASON) for path in hung]
            failed += [stream for stream in streams if self.timeout.holds_up(stream)]
        tick = Transition(end, Event.TICK, behind=self._logs.workflows_behind(failed))
        return [*faults, tick, Transition(end, Event.CLOSED)]
