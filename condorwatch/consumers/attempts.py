"""What a job's attempts used, and the time that they lost, from its transitions."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from condorwatch.schema.duplicates import SECOND_HAND
from condorwatch.schema.transitions import Event, Plan, Resources, Role, Transition, Usage
from condorwatch.sizes import size

SAME_STOP_S: Final = 2  # HTCondor may log one stop as an eviction, and then as a hold or a removal

# A job's own log has its transfers, which a node log lacks.
_DETAIL: Final = {Role.JOB: 4, Role.GLOBAL: 3, Role.NODES: 2, Role.QUEUE: 1}
_QUEUES: Final = (Event.QUEUED_IN, Event.QUEUED_OUT)
_TRANSFERS: Final = (Event.STAGING_IN, Event.STAGING_OUT)
_RUNS: Final = (Event.STARTED, Event.STAGED_OUT)  # after these, the program is running
_STOPS: Final = frozenset({Event.SUCCEEDED, Event.FAILED, Event.REMOVED, Event.EVICTED, Event.HELD})
_STEPS: Final = _STOPS | {*_QUEUES, *_TRANSFERS, Event.STARTED, Event.STAGED_OUT}


class Attempts(Struct, gc=False):
    """One job's attempts, as one log shows them. Times are in seconds, summed over them all."""

    role: str = ""
    starts: int = 0
    site: str | None = None
    usage: Usage | None = None  # of the latest attempt that has ended or been sampled
    cpu: float | None = None  # likewise
    transfer_queue: float | None = None
    transfer: float | None = None
    lost_to_evictions: float = 0.0
    lost_to_holds: float = 0.0  # the attempts that a hold cut short, not the time spent held
    lost_to_failures: float = 0.0  # and to removals
    step: str = ""  # the latest event that began or ended something, and its time
    step_time: float = 0.0
    began: float = 0.0  # when the current attempt's input transfer or program began
    evicted_after: float = 0.0  # what the latest eviction lost

    def add_step(self, step: Transition) -> None:
        event, spent = step.event, max(step.time - self.step_time, 0.0)
        if self.step in _TRANSFERS:
            self.transfer = (self.transfer or 0.0) + spent
        elif self.step in _QUEUES:
            self.transfer_queue = (self.transfer_queue or 0.0) + spent
        if event in (Event.STAGING_IN, Event.STARTED) and self.step in _RUNS:
            self.began = 0.0  # no log shows when the attempt before it ended
        if event in _STOPS:
            self._stop(step, follows_eviction=self.step == Event.EVICTED and spent <= SAME_STOP_S)
        elif event == Event.STARTED:
            self.starts, self.site, self.began = self.starts + 1, step.site, self.began or step.time
        elif event == Event.STAGING_IN:
            self.began = self.began or step.time
        self.step, self.step_time = event, step.time

    def add_sample(self, sample: Transition) -> None:
        self.usage, self.cpu = sample.usage, None

    def _stop(self, stop: Transition, follows_eviction: bool) -> None:
        ran = max(stop.time - self.began, 0.0) if self.began else 0.0
        if follows_eviction:
            ran = self.evicted_after
            self.lost_to_evictions -= ran
        self.began = self.evicted_after = 0.0
        if not follows_eviction and (ran or stop.usage or stop.cpu is not None):
            self.usage, self.cpu = stop.usage, stop.cpu
        elif stop.usage and stop.usage.memory_mb:  # a hold's reason may give a later figure
            self.usage = stop.usage
        if stop.usage and stop.usage.transfer_seconds is not None:
            self.transfer = stop.usage.transfer_seconds  # a job ad has only the latest attempt's
            self.transfer_queue = stop.usage.transfer_queue_seconds
        if stop.event == Event.HELD:
            self.lost_to_holds += ran
        elif stop.event == Event.EVICTED:
            if not (stop.policy and stop.policy.plan == Plan.CONTINUE):
                self.lost_to_evictions += ran
                self.evicted_after = ran
        elif stop.event != Event.SUCCEEDED or _hides_failure(stop):
            self.lost_to_failures += ran


def _hides_failure(success: Transition) -> bool:
    found = success.diagnosis
    return bool(found and not (found.missing_outputs or found.record_missing))


class AttemptHistory:
    """Follows each log by itself, so that an event which several logs have counts once."""

    def __init__(self) -> None:
        self._by_log: dict[tuple[str, str | None, str], Attempts] = {}

    def add(self, transitions: Iterable[Transition]) -> None:
        by_log = self._by_log
        for each in transitions:
            if each.event in _STEPS:
                key = each.workflow, each.job, each.log
                if (attempts := by_log.get(key)) is None:
                    attempts = by_log[key] = Attempts(each.role)
                attempts.add_step(each)
            elif each.event == Event.SAMPLED and (
                attempts := by_log.get((each.workflow, each.job, each.log))
            ):
                attempts.add_sample(each)

    def by_job(self) -> dict[tuple[str, str | None], Attempts]:
        """By workflow id and job id, from the log that tells the most about that job."""
        best: dict[tuple[str, str | None], Attempts] = {}
        for (workflow, job, _), attempts in self._by_log.items():
            other = best.setdefault((workflow, job), attempts)
            if other is not attempts and _detail(attempts) > _detail(other):
                best[workflow, job] = attempts
        return best


def _detail(attempts: Attempts) -> tuple[bool, int, bool, int]:
    is_event_log = attempts.role not in SECOND_HAND
    return is_event_log, attempts.starts, attempts.step in _STOPS, _DETAIL.get(attempts.role, 0)


def describe_facts(transition: Transition) -> str:
    """A start's site, or an attempt's usage, such as "memory 1.5 GB of 2 GB, CPUs 0.9 of 1"."""
    if not (usage := transition.usage):
        return f"site {transition.site}" if transition.site else ""
    requested = usage.requested or Resources()
    return ", ".join(
        f"{name} {worded(used)}" + (f" of {worded(asked)}" if asked else "")
        for name, used, asked, worded in (
            ("memory", usage.memory_mb, requested.memory_mb, size),
            ("disk", usage.disk_mb, requested.disk_mb, size),
            ("CPUs", usage.cpus, requested.cpus, "{:g}".format),
            ("GPUs", usage.gpus, requested.gpus, "{:g}".format),
            ("GPU memory", usage.gpu_memory_mb, None, size),
        )
        if used is not None
    )
