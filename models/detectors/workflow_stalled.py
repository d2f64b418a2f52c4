"""A workflow has made no progress for abnormally long."""

from typing import Final

from msgspec import Struct, field

from condorwatch.models.alerts.wording import MOST_EXAMPLES, AlertText, open_warning_ids
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.delays import lasted, severity_of, tolerated
from condorwatch.models.detectors.factory_paused import FactoryPaused
from condorwatch.models.detectors.job_bouncing.dagman import DagmanBouncing
from condorwatch.models.detectors.job_bouncing.evictions import JobBouncing
from condorwatch.models.detectors.job_groups import transfer_began
from condorwatch.models.detectors.job_held import JobHeld
from condorwatch.models.detectors.job_lost import JobLost
from condorwatch.models.detectors.job_slow.detector import JobSlow
from condorwatch.models.detectors.job_slow.running import learned_limit
from condorwatch.models.detectors.job_waiting.detector import JobWaiting
from condorwatch.models.detectors.rate_shift.throughput import ThroughputShift
from condorwatch.models.detectors.resource_down import ResourceDown
from condorwatch.models.learners.silence import SilenceLimit
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import IDLE, NEVER, RUNNING, Job, Problem, Workflow
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import duration, plural

NOTHING_QUEUED_S: Final = 300  # DAGMan normally submits a ready node within seconds
NOTHING_RUNNING_S: Final = 900  # many negotiation cycles
FIRST_JOB_S: Final = 3600  # until a job has ended, there is no pace to fall behind
FIRST_START_S: Final = 4 * 3600  # a busy pool keeps a new workflow waiting
NO_CPU_S: Final = 1800  # the schedd hears of a job's CPU time only every 15 minutes
LONG_TRANSFER_S: Final = 900  # large files take minutes
IDLE_CPU_SHARE: Final = 0.005  # a job that only waits still uses a little CPU
LEAST_SILENCE_S: Final = 60  # shorter silences are too common to learn from
BLOCKERS: Final = (
    JobHeld.name,
    JobWaiting.name,
    JobLost.name,
    JobBouncing.name,
    DagmanBouncing.name,
    ResourceDown.name,
    ThroughputShift.name,
    FactoryPaused.name,
)
# For each finding: what is so, and what to do.
FINDINGS: Final = {
    "blocked": ("another problem blocks it", "See the alerts that caused it."),
    "nothing_queued": (
        "DAGMan has no job in the queue",
        "Check with condor_q that DAGMan is running and not held, and read the end of its"
        " dagman.out. A .halt file beside the DAG also stops it.",
    ),
    "nothing_running": (
        "none of its jobs is running",
        "Check your priority (condor_userprio), and ask why: condor_q -better-analyze",
    ),
    "past_history": (
        "its running jobs are far past their usual time",
        "Look at one with condor_tail or condor_ssh_to_job; condor_vacate_job restarts it.",
    ),
    "no_cpu": (
        "its running jobs use no CPU",
        "They wait for something, such as a file system, a lock or a server. Look at one with"
        " condor_ssh_to_job; condor_vacate_job restarts it.",
    ),
    "transferring": (
        "its jobs are transferring files, or wait in the transfer queue",
        "See their transfers with condor_q -io. Check the size of the files, and tell the access"
        " point's administrator if the queue does not move.",
    ),
    "long_limit": (
        "that is longer than detection.stall_limit allows",
        "Look at its jobs with condor_q and condor_tail.",
    ),
    "unknown": (
        "there is no history to compare its jobs with",
        "Nothing, if they are meant to take this long. condor_tail shows a job's output.",
    ),
    "waiting": ("its jobs are waiting for slots or scripts", "Nothing yet."),
}


class CpuUse(Struct, array_like=True):
    """A period in which a running job's CPU time has hardly grown."""

    cpu: float
    since: float  # it has hardly grown from then
    until: float


class Silences(Struct):
    """A workflow's current and past periods without progress."""

    model: SilenceLimit = field(default_factory=SilenceLimit)
    began: float = 0.0  # the current one
    lasted: float = 0.0
    cpu: dict[str, CpuUse] = {}


SILENCES = Memory("Silences", Silences)


class WorkflowStalled(Detector):
    """Reports a workflow without progress, and the likeliest reason."""

    name = kind = "workflow_stalled"
    events = (Event.OBSERVED,)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if transition.cpu is not None and transition.job in workflow.jobs:
            uses, now = SILENCES.of(workflow).cpu, workflow.now
            use = uses.get(transition.job)
            if use and 0 <= transition.cpu - use.cpu <= IDLE_CPU_SHARE * (now - use.since):
                use.until = now
            else:
                uses[transition.job] = CpuUse(transition.cpu, now, now)

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        SILENCES.of(workflow).cpu.pop(job.id, None)

    def on_periodic_check(self, workflow: Workflow) -> None:
        silence = workflow.now - workflow.last_progress
        # A plain cluster's first jobs have no pace to fall behind, and most clusters are such.
        paced = workflow.done or workflow.failed or workflow.managed
        least = min(LEAST_SILENCE_S if paced else FIRST_JOB_S, self.settings.stall_limit)
        if silence < least and not workflow.problems:
            return
        if workflow.is_all_held and not (paced or workflow.facts.dag or self.firing(workflow)):
            return  # the hold's own alert says all that there is to say
        silences = SILENCES.of(workflow)
        if silences.began != workflow.last_progress:
            problem = self.firing(workflow)
            if not problem or problem.severity == "info":  # a fault must not become normal
                silences.model.learn_one(silences.lasted)
            self.resolve(workflow, "moving again")
            silences.cpu = {job: use for job, use in silences.cpu.items() if job in workflow.jobs}
        silences.began, silences.lasted = workflow.last_progress, silence
        limit = silences.model.limit / self.settings.sensitivity
        if silence >= min(limit, self.settings.stall_limit):
            self._check(workflow, silences, silence)

    def _check(self, workflow: Workflow, silences: Silences, silence: float) -> None:
        causes = open_warning_ids(workflow, *BLOCKERS)
        finding = "blocked" if causes else self._find(workflow, silences, silence)
        if finding is None:
            return
        if silence >= self.settings.stall_limit and not self._warns(workflow, finding, silence):
            finding = "long_limit"
        quiet = finding in ("blocked", "unknown", "waiting")
        if quiet and not (workflow.done or workflow.failed) and silence < FIRST_JOB_S:
            return
        causes = causes or self._repeated_delays(workflow, finding)
        severity = severity_of(silence, self._tolerance(finding), causes)
        problem = self.firing(workflow)
        reported = problem.evidence if problem else {}
        same = (reported.get("finding"), reported.get("caused_by")) == (finding, causes or None)
        if (
            problem
            and same
            and problem.severity == severity
            and silence < 2 * reported["silent_seconds"]
        ):
            return
        evidence = {
            "finding": finding,
            "silent_seconds": round(silence),
            "since": int(workflow.last_progress),
            "usual_seconds": round(silences.model.usual) or None,
            "running": workflow.counts.running,
            "idle": workflow.counts.idle,
            "held": workflow.counts.held,
            "caused_by": causes or None,
        }
        self.fire(workflow, severity=severity, evidence=evidence)

    def _warns(self, workflow: Workflow, finding: str, silence: float) -> bool:
        """Whether the finding leads to a warning, here or in the alert that it repeats."""
        if finding == "blocked" or open_warning_ids(workflow, JobSlow.name):
            return True
        return silence >= self._tolerance(finding) and not self._repeated_delays(workflow, finding)

    def _repeated_delays(self, workflow: Workflow, finding: str) -> list[str]:
        """The alerts that report the same delay. Those that are `info` will warn by themselves."""
        return [
            problem.id
            for problem in workflow.problems.values()
            if problem.resolution is None and _reports_delay(problem, finding)
        ][:MOST_EXAMPLES]

    def _tolerance(self, finding: str) -> float:
        if finding in ("blocked", "unknown", "waiting"):
            return NEVER
        if finding == "long_limit":
            return 0
        return tolerated(self.settings, doubtful=finding in ("nothing_running", "transferring"))

    def _find(self, workflow: Workflow, silences: Silences, silence: float) -> str | None:
        """None if the silence is as it should be."""
        scaled_silence = silence * self.settings.sensitivity
        jobs = (job for job in workflow.jobs.values() if not job.facts.service)
        running = [job for job in jobs if job.state == RUNNING]
        if running:
            own = [job for job in running if job.facts.subdag is None]
            if any(job.facts.subdag in self.workflows for job in running if job.facts.subdag):
                return None  # the sub-DAG gets its own alert
            return self._find_running(workflow, silences, own) if own else "unknown"
        if workflow.counts.idle:
            if all(job.facts.deferred for job in workflow.jobs.values() if job.state == IDLE):
                return None
            began = workflow.done or workflow.failed
            long = scaled_silence >= (NOTHING_RUNNING_S if began else FIRST_START_S)
            return "nothing_running" if long else "waiting"
        if workflow.counts.held or not (workflow.managed and (workflow.total or workflow.finished)):
            return None  # a hold has its own alert; without DAGMan's logs it may simply be over
        busy = workflow.scripts or workflow.awaiting_post or scaled_silence < NOTHING_QUEUED_S
        return "waiting" if busy else "nothing_queued"

    def _find_running(self, workflow: Workflow, silences: Silences, jobs: list[Job]) -> str | None:
        began_by = workflow.now - max(self._tolerance("transferring"), LONG_TRANSFER_S)
        if all(0 < transfer_began(job) <= began_by for job in jobs):
            return "transferring"
        if all(job.slow_limit for job in jobs):  # each was called slow in this attempt
            return "past_history"
        owner = self.owners[workflow.owner]
        for job in jobs:
            limit = learned_limit(owner, workflow, job) or job.facts.run_limit
            if limit and workflow.now - job.since < limit:
                return None
        uses = [silences.cpu.get(job.id) for job in jobs]
        return "no_cpu" if all(u and u.until - u.since >= NO_CPU_S for u in uses) else "unknown"

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        found, advice = FINDINGS[evidence["finding"]]
        usual = evidence["usual_seconds"]
        before = f", after earlier pauses of about {duration(usual)}" if usual else ""
        return AlertText(
            f"No progress for {lasted(evidence, 'silent_seconds')}{before}, with"
            f" {plural(evidence['running'], 'job')} running and {evidence['idle']:,} idle: {found}",
            advice,
        )


def _reports_delay(problem: Problem, finding: str) -> bool:
    if finding == "nothing_running":
        waiting = problem.detector == JobWaiting.name and problem.evidence.get("basis") != "history"
        return waiting or bool(problem.evidence.get("starved"))
    if problem.detector != JobSlow.name or finding in ("long_limit", "nothing_queued"):
        return False
    return finding in ("past_history", "transferring") or problem.severity != "info"
