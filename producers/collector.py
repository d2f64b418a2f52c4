"""The shipper's reading half: from paths to one stream of attributed transitions."""

import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final

from condorwatch import clock
from condorwatch.errors import InputError
from condorwatch.producers.access.open import trust_directory
from condorwatch.producers.attribution.attributor import AttributionState, PollState
from condorwatch.producers.attribution.workflows import KnownWorkflows
from condorwatch.producers.clock_steps import StepReporter
from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.schedd.client import htcondor_is_here, require_htcondor
from condorwatch.producers.schedd.log_discovery import HISTORY_LOG, LogDiscovery
from condorwatch.producers.schedd.poller import ScheddPoller
from condorwatch.producers.schedd.saved_listing import SavedListings
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.tail.finder import Finder
from condorwatch.producers.tail.follower import Follower
from condorwatch.producers.tail.log_stream import UnfinishedLog
from condorwatch.producers.tail.merge import sliced
from condorwatch.producers.tail.named import require_paths
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.producers.tail.resuming import EarlierLogs
from condorwatch.producers.tail.scanner import Scanner
from condorwatch.producers.tail.watched_path import NOT_A_LOG, WatchedPath
from condorwatch.schema.transitions import Transition
from condorwatch.settings import Settings

_NOW_S: Final = 5  # an `at` this close to the clock means the present
_PROGRESS_S_PER_LOG: Final = 1e-4  # progress has to visit every log, so it is cached this long


class Collector:
    """Reads the logs under `paths` or, with none, the logs that this machine's queue names.

    Use either `read_all` or `poll`. `offsets` has, by log, the highest `Transition.offset` that
    must not be given again. `unfinished` is what `unfinished_logs` gave before a restart.
    With `await_logs`, a directory need not hold a log yet.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        settings: Settings,
        *,
        at: float | None = None,
        offsets: Mapping[str, int] | None = None,
        unfinished: Mapping[str, UnfinishedLog] | None = None,
        await_logs: bool = False,
    ) -> None:
        catalog, offsets = Catalog(), dict(offsets or {})
        workflows = KnownWorkflows(catalog, one_schedd=not paths)
        shared = AttributionState(catalog, Diagnoser(settings.diagnosis), workflows)
        self._catalog = catalog
        self._paths = paths
        self._at = at
        self._progress, self._progress_due = (0, 0), 0.0
        self._finder = finder = Finder(catalog, resuming=bool(offsets))
        self._logs = logs = OpenLogs(
            shared, finder, settings.logs.zone, offsets, trusted=bool(paths)
        )
        self._scanner = Scanner(logs, finder, shared, at)
        self._follower = Follower(logs, finder, shared, settings.ship.poll_interval)
        self._steps = StepReporter()
        self._listings = SavedListings(shared, logs)
        self._discovery: LogDiscovery | None = None
        self._schedd: ScheddPoller | None = None
        if not paths:
            require_htcondor()
            self._discovery = LogDiscovery(logs, finder, settings.discovery, offsets)
        if htcondor_is_here():
            self._schedd = ScheddPoller(shared, logs, settings.discovery, self._discovery)
        directories = [self._watch(path, status) for path, status in require_paths(paths).items()]
        self._earlier = EarlierLogs(logs, unfinished or {}, offsets, directories)
        self._scanner.search(final=False)
        for path in paths:
            why = finder.failing.get(os.path.abspath(path))
            if why and why != NOT_A_LOG:
                raise InputError(f"Cannot read {path}: {why}.")
        may_wait = await_logs and any(map(os.path.isdir, paths))
        if not (may_wait or finder.expects_logs() or self._scanner.hung_paths()):
            self._require_logs()

    def poll(self) -> Iterator[list[Transition]]:
        """What is new, then a TICK if one is due. It never sleeps."""
        return self._steps.add_to(self._poll(self._follower))

    def log_files(self) -> dict[str, tuple[str, int]]:
        """The path and owner of each log that is being read, by its id."""
        streams = self._logs.streams
        return {key: (each.file.base_path, each.file.uid) for key, each in streams.items()}

    def read_all(self) -> Iterator[list[Transition]]:
        """The logs as they stand, merged by time. It ends with a TICK and CLOSED."""
        began, schedd, scanner = clock.now(), self._schedd, self._scanner
        # The queue is asked a little later than now, and the logs must be read up to then.
        until = None if self._at is None or abs(self._at - began) < _NOW_S else self._at
        scanner.stop_at(until)
        scanner.search(final=True)
        self._require_logs()
        if self._paths:
            self._catalog.expect_no_changes()
        if schedd and self._discovery:
            schedd.query_once()
        yield from self._poll(scanner)
        # With named paths, the queue is asked only if the logs leave jobs unfinished.
        unfinished = any(stream.attributor.jobs for stream in self._logs.streams.values())
        if schedd and self._paths and unfinished and until is None and schedd.query_once():
            yield from self._poll(scanner)
        if self._discovery or (schedd and schedd.has_jobs):  # the run is live on this machine
            yield scanner.closing(clock.now() if until is None else until)
        else:
            newest = max(self._listings.newest, scanner.newest) or began
            yield scanner.closing(newest if self._at is None else self._at)

    def _poll(self, reader: Scanner | Follower) -> Iterator[list[Transition]]:
        """One poll. A scanner does each step to its end; a follower leaves long work for later."""
        schedd, discovery = self._schedd, self._discovery

        # 1. Learn the workflow of each job in the queue. Discovery adds the logs that the ads name.
        learned = schedd.learn(reader) if schedd else None
        if schedd and not schedd.logs_may_be_read:
            return

        # 2. Read the logs. The global event log names no owners, so its new events have waited
        # for these ads, and for the jobs' own logs, which say more.
        yield from self._read_logs(reader)
        if learned and discovery and discovery.release_global_events(learned):
            yield from self._read_logs(reader)

        # 3. Report what the queue shows and the logs do not, such as a job that has vanished.
        for transitions in schedd.reconcile(reader, self._state(reader)) if schedd else ():
            yield from sliced(transitions)

        # 4. Look for logs that were deleted while no shipper was running.
        self._earlier.check(reader.timeout.run)

        # 5. Report the logs that cannot be read, and the time up to which the rest have been.
        yield from sliced(reader.faults_and_tick())

    def _read_logs(self, reader: Scanner | Follower) -> Iterator[list[Transition]]:
        state = self._state(reader)
        for transitions in reader.read(state):
            for part in sliced(transitions):
                yield from sliced(self._listings.merge_into(part, state))
        if state.final:
            yield from sliced(self._listings.until(state.until, state))

    def _state(self, reader: Scanner | Follower) -> PollState:
        state, discovery = reader.state(), self._discovery
        return state._replace(ads_known_until=discovery.ads_known_until) if discovery else state

    @property
    def progress(self) -> tuple[int, int]:
        """Bytes read, and bytes known."""
        now = time.monotonic()
        if now >= self._progress_due:
            files = [stream.file for stream in list(self._logs.streams.values())]
            read = sum(min(file.position, file.size) for file in files)
            self._progress = read, sum(file.size for file in files)
            self._progress_due = now + _PROGRESS_S_PER_LOG * len(files)
        return self._progress

    @property
    def damaged(self) -> int:
        return self._logs.damaged

    def live_logs(self) -> set[str]:
        """The ids whose offsets are still worth keeping."""
        return {*self._logs.streams, HISTORY_LOG}

    def unfinished_logs(self) -> dict[str, UnfinishedLog]:
        """By id, the logs whose loss the next process must report."""
        return self._earlier.unchecked() | self._logs.unfinished()

    def close(self) -> None:
        if self._schedd:
            self._schedd.close()
        for stream in self._logs.streams.values():
            stream.file.close()

    def _watch(self, path: Path, status: os.stat_result) -> str:
        """Starts to search a path that the user named, and returns its directory."""
        absolute = os.path.abspath(path)
        directory = absolute if stat.S_ISDIR(status.st_mode) else os.path.dirname(absolute)
        trust_directory(directory)
        self._finder.add(WatchedPath(absolute, pinned=True, named=True))
        return directory

    def _require_logs(self) -> None:
        if not self._paths or self._logs.has_any or self._earlier.unchecked():
            return
        if hung := self._scanner.hung_paths():
            raise InputError(f"Cannot read {hung[0]}: its file system does not answer.")
        if self._finder.failing:
            raise InputError("Cannot read {}: {}.".format(*min(self._finder.failing.items())))
        raise InputError(f"Found no HTCondor or DAGMan logs in {', '.join(map(str, self._paths))}.")
