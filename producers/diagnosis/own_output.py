"""Keeps out of a job's evidence what other jobs wrote, and what successful jobs print too."""

from collections import deque
from functools import partial

from condorwatch.caches import LruCache
from condorwatch.producers.diagnosis.crash import find_crash
from condorwatch.producers.diagnosis.error_line import OutputRules, without_animation
from condorwatch.producers.diagnosis.error_shape import without_numbers
from condorwatch.producers.diagnosis.exit_status import from_output
from condorwatch.producers.diagnosis.job_output import JobOutput, tail_if_any
from condorwatch.producers.diagnosis.listings import Listings
from condorwatch.producers.diagnosis.logged_jobs import (
    MAX_SUCCESSES,
    LoggedJobs,
    Success,
    has_own_streams,
    log_family,
)
from condorwatch.producers.submit.description import Description
from condorwatch.producers.submit.run_folder import Readers
from condorwatch.schema.transitions import Diagnosis, Event, Transition

MAX_LOGS = 16  # kept as read; failures come in bursts from a few logs
MAX_TYPES = 256  # whose last successes are remembered, to bound memory


class OwnOutput:
    """Gives out the output of an attempt, judged against the other jobs of its log and type."""

    def __init__(self, rules: OutputRules) -> None:
        self._rules = rules
        self._listings = Listings()
        self._logs: LruCache[LoggedJobs] = LruCache(MAX_LOGS)
        self._successes: LruCache[deque[Success]] = LruCache(MAX_TYPES)
        self._usual: LruCache[frozenset[str]] = LruCache(MAX_LOGS * MAX_SUCCESSES)

    def of(self, t: Transition, description: Description, retry: int, live: bool) -> JobOutput:
        files = description.files(t.job, retry)
        if files.pegasus:  # each attempt keeps its own files
            return JobOutput(files, t.job, retry, live)
        logged = self._logged(t, description, files.readers, live)
        overwritten = partial(logged.is_overwritten, event=t, description=description)
        usual = partial(self._usual_lines, t, description, logged, live)
        return JobOutput(files, t.job, retry, live, overwritten, usual)

    def crash_of(
        self, t: Transition, description: Description, retry: int, live: bool
    ) -> Diagnosis | None:
        """The crash in the standard error, or else the output, of a job that exited 0."""
        files, listings = description.stream_files(t.job, retry), None if live else self._listings
        error, path = tail_if_any(files.error, files.readers, listings)
        crash = find_crash(self._rules, error) if error else None
        if error and not crash:
            self._successes_like(t, description).append(Success(description, t, retry))
        if not crash:
            output, path = tail_if_any(files.output, files.readers, listings)
            crash = find_crash(self._rules, output, in_output=True) if output else None
            if not crash or description.files(t.job, retry).under_kickstart:
                return None  # a Kickstart record is taken apart, and its streams are judged then
        if self._logged(t, description, files.readers, live).is_overwritten(path, t, description):
            return None
        return from_output(crash, path, crashed=True)

    def _logged(
        self, t: Transition, description: Description, readers: Readers, live: bool
    ) -> LoggedJobs:
        log, family = description.group.log, None if live else log_family(description)
        # If nothing can have written its files since, only the last successes are of interest.
        is_last = t.event in (Event.SUCCEEDED, Event.FAILED)
        recent = live or (is_last and has_own_streams(description, t.job or ""))
        make = partial(LoggedJobs, log, family, readers, recent, in_dag=description.name != t.job)
        return self._logs.get((family or log, readers, live, recent), make)

    def _successes_like(self, t: Transition, description: Description) -> deque[Success]:
        key = t.workflow, description.facts.type
        return self._successes.get(key, lambda: deque(maxlen=MAX_SUCCESSES))

    def _usual_lines(
        self, t: Transition, description: Description, logged: LoggedJobs, live: bool
    ) -> frozenset[str]:
        """What the last successful jobs of this job's type printed."""
        successes = *logged.successes(description), *self._successes_like(t, description)
        peers = {each.end.job: each for each in successes}
        printed = (
            self._usual.get((t.workflow, job, peer.end.time), partial(self._lines, peer, live))
            for job, peer in peers.items()
        )
        return frozenset().union(*printed)

    def _lines(self, peer: Success, live: bool) -> frozenset[str]:
        output = self.of(peer.end, peer.description, peer.retry, live)
        error, printed = output.error or "", output.output or ""
        if find_crash(self._rules, error) or find_crash(self._rules, printed, in_output=True):
            return frozenset()
        text = without_animation(f"{error}\n{printed}")
        return frozenset(map(without_numbers, text.split("\n")))
