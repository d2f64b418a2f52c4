"""A job exited 0, but ended early, wrote next to nothing or used next to no CPU."""

from typing import Any, Final

from msgspec import Struct, field

from condorwatch.caches import drop_older_half, drop_oldest
from condorwatch.models.alerts.wording import AlertText, group_key, subject
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_groups import MOST_TYPES
from condorwatch.models.learners.unusual_job import RECURRING, STRONG, Finding, UnusualJob
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import SUCCEEDED, AttemptEvidence, Job, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Transition
from condorwatch.text import duration

# Unusual jobs have mounted up when they are this many, and this share of their type's jobs.
# The share is ten times that of healthy jobs which are called unusual.
MOUNTING_JOBS: Final = 3
MOUNTING_SHARE: Final = 0.01
NORMAL_JOBS: Final = 3  # in the same run, which show that its input is not simply smaller
AS_USUAL: Final = 0.5  # of the usual time and output, at least, makes a job normal
MOST_WORK: Final = 1000  # unusual jobs of a type whose later runs are looked out for


class Peers(Struct):
    """What one type's jobs use, over an owner's runs of one workflow."""

    model: UnusualJob = field(default_factory=UnusualJob)


class OwnerPeers(Struct):
    """An owner's models. One program may do other work in another workflow, so both name one."""

    types: dict[str, Peers] = {}

    def forget_unused(self, sweep: Sweep) -> bool:
        sweep.drop_unused(self.types, Peers())
        return bool(self.types)


PEERS = Memory("UnusualJobPeers", OwnerPeers)


class TypeTally(Struct):
    """One type's jobs that exited 0 in this run."""

    ended: int = 0
    normal: int = 0
    unusual: int = 0
    strong: bool = False
    # As they were at the first unusual job, since the model learns from those that keep coming.
    usual_seconds: float = 0.0
    usual_bytes: float = 0.0


class UnusualJobs(Struct):
    """A workflow's tallies by type, and its unusual jobs by node or work."""

    types: dict[str, TypeTally] = {}
    jobs: dict[str, str] = {}


UNUSUAL = Memory("UnusualJobs", UnusualJobs)


class JobUnusual(Detector):
    """Reports jobs that may have failed without saying so."""

    name = kind = "job_unusual"
    outlives_workflow = True

    def on_run_began(self, workflow: Workflow) -> None:
        if state := UNUSUAL.get(workflow):
            state.types = {}

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if self.kind in job.alerts:
            self.leave(workflow, job.key, "its POST script found that it had failed")

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        facts = job.facts
        if job.state != SUCCEEDED or transition.diagnosis:  # that has an alert of its own
            return
        state = UNUSUAL.of(workflow)
        if state.jobs and (earlier := state.jobs.pop(_work(job), None)):
            self.leave(workflow, earlier, "it ran again")
        # A later attempt may have gone on from a checkpoint.
        whole = job.started and job.starts == 1 and not job.paused
        if not whole or facts.subdag is not None or facts.service:
            return
        seconds = max((job.staging_out or job.ended) - job.started, 0.0)
        sent = transition.usage.sent_bytes if transition.usage else None
        model = self._model(workflow, facts.type)
        findings = model.judge(seconds, job.cpu, sent, learn_normal=not job.outside_sample)
        tally = state.types.get(facts.type)
        if tally is None:
            drop_older_half(state.types, MOST_TYPES)
            tally = state.types[facts.type] = TypeTally()
        tally.ended += 1
        if findings:
            if not tally.unusual:
                tally.usual_seconds, tally.usual_bytes = model.usual_seconds, model.usual_bytes
            self._report(workflow, job, tally, findings, seconds, sent)
        elif not tally.unusual:
            tally.normal += 1
        elif tally.normal < NORMAL_JOBS and _is_normal(tally, seconds, sent):
            tally.normal += 1
            problem = self.firing(workflow, group_key(job))
            if problem and problem.severity != self._severity(tally) == "warning":
                self.amend(workflow, problem, {}, "warning")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence, jobs = problem.evidence, len(problem.jobs)
        who = subject(problem, "exited 0, but", "exited 0, but are unlike their peers")
        if jobs > 1:
            who += f": {evidence['example']}"
        if jobs >= RECURRING and who[0].isdigit():  # the model stops counting those that go on
            who = f"At least {who}"
        return AlertText(
            f"{who} {_what_was_off(evidence)}",
            f"Check {'their' if jobs > 1 else 'its'} output before you use the results."
            " If the input was just smaller, nothing is wrong. Otherwise make the job"
            " exit non-zero when a step fails (set -e), and run it again.",
        )

    def _model(self, workflow: Workflow, job_type: str) -> UnusualJob:
        types = PEERS.of(self.owners[workflow.owner]).types
        key = f"{workflow.facts.name}/{job_type}"
        peers = types.pop(key, None)
        if peers is None:
            drop_older_half(types, MOST_TYPES)
            peers = Peers()
        types[key] = peers
        return peers.model

    def _report(
        self,
        workflow: Workflow,
        job: Job,
        tally: TypeTally,
        findings: list[Finding],
        seconds: float,
        sent: int | None,
    ) -> None:
        score = max(each.score for each in findings)
        tally.unusual += 1
        tally.strong |= score >= STRONG / self.settings.sensitivity
        if work := _work(job):
            jobs = UNUSUAL.of(workflow).jobs
            jobs[work] = job.key
            drop_oldest(jobs, MOST_WORK)
        usual = {each.signal: each.usual for each in findings}
        figures = {
            "example": f"node {job.node}" if job.node else f"job {job.id}",
            "signals": list(usual),
            "score": round(score, 1),
            "seconds": round(seconds),
            "usual_seconds": round(tally.usual_seconds),
            "sent_bytes": sent,
            "usual_sent_bytes": None if sent is None else round(tally.usual_bytes),
            "cpu_seconds": job.cpu,
            "usual_cpus": round(usual["cpu_share"], 2) if "cpu_share" in usual else None,
        }
        self.fire(
            workflow,
            group_key(job),
            job=job,
            severity=self._severity(tally),
            evidence={"type": job.facts.type, **figures},
            attempt=AttemptEvidence(host=job.host, extra=figures),
        )

    def _severity(self, tally: TypeTally) -> Severity:
        mounting = tally.unusual >= max(MOUNTING_JOBS, MOUNTING_SHARE * tally.ended)
        costly = tally.unusual * tally.usual_seconds >= self.settings.min_delay
        certain = tally.normal >= NORMAL_JOBS and (tally.strong or mounting)
        return "warning" if certain and costly else "info"


def _work(job: Job) -> str:
    """Is equal when the same job runs again, or empty."""
    if job.node:
        return f"{job.node}/{job.id.partition('.')[2]}"
    return job.facts.work or ""


def _is_normal(tally: TypeTally, seconds: float, sent: int | None) -> bool:
    wrote = sent is None or sent >= AS_USUAL * tally.usual_bytes
    return wrote and seconds >= AS_USUAL * tally.usual_seconds


def _what_was_off(evidence: dict[str, Any]) -> str:
    signals, seconds = set(evidence["signals"]), evidence["seconds"]
    parts = []
    if "run_time" in signals or seconds < AS_USUAL * evidence["usual_seconds"]:
        usual = duration(evidence["usual_seconds"])
        parts.append(f"ended after {duration(seconds)} (usually {usual})")
    if "cpu_share" in signals:
        cpus = evidence["cpu_seconds"] / max(seconds, 1)
        parts.append(f"used {cpus:.2f} CPUs (usually {evidence['usual_cpus']:.2f})")
    if signals - {"run_time", "cpu_share"}:
        usual = _size(evidence["usual_sent_bytes"])
        parts.append(f"sent back {_size(evidence['sent_bytes'])} (usually {usual})")
    return " and ".join(parts)


def _size(count: int) -> str:
    for unit, size in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:,} bytes"
