"""Each job's score, and a host on which jobs keep losing time."""

from shlex import quote
from typing import Final

from msgspec import Struct, field

from condorwatch.models.alerts.lifecycle import Quota
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.host_tables import claim_host
from condorwatch.models.detectors.job_groups import identity
from condorwatch.models.learners.job_score import NO_RECORD, JobScore
from condorwatch.models.learners.statistics import MovingMean
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import SUCCEEDED, Job, Problem, Workflow
from condorwatch.schema.transitions import Transition
from condorwatch.text import plural

HIGH_SCORE: Final = 2.6  # about what a host earns on which jobs take 1.7 times as long
LOW_SCORE: Final = 1.0  # a job below this ran about as usual
ABOVE_OTHERS: Final = 1.5  # the margin over all hosts, so that a general slowdown blames none
STREAK: Final = 10  # fewer high scores in a row happen by chance
MOST_HOSTS: Final = 2000  # bounds the memory
QUIET_S: Final = 6 * 3600  # without a job, a host's alert expires


class UsualScore(MovingMean):
    """The mean score of about the last 50 jobs, on all hosts."""

    __slots__ = ()
    rate = 0.02


class JobScores(Struct):
    """An owner's scoring model, and the recent scores on all hosts."""

    model: JobScore = field(default_factory=JobScore)
    usual: UsualScore = field(default_factory=UsualScore)
    well_on: str = ""  # the host of the latest job with a low score
    well_at: float = 0.0

    def forget_unused(self, sweep: Sweep) -> bool:
        sweep.drop_unused(self.model.identities, list(NO_RECORD))
        sweep.drop_unused(self.model.types, list(NO_RECORD))
        sweep.drop_unused(self.model.hosts, NO_RECORD)
        return bool(self.model.types)


SCORES = Memory("Scores", JobScores)


class SlowStreak(Struct, array_like=True):
    """The consecutive jobs that scored high on one host."""

    jobs: int = 0  # that scored high, one after another
    latest: float = 0.0


class SlowHosts(Struct):
    """The site's hosts whose latest jobs scored high."""

    streaks: dict[str, SlowStreak] = {}
    owners: dict[str, str] = {}  # of the hosts that only one has used

    def extend(self, host: str, owner: str, now: float) -> SlowStreak:
        for other in claim_host(self.streaks, self.owners, host, owner, MOST_HOSTS):
            del self.streaks[other]
        earlier = self.streaks.pop(host, None) or SlowStreak()
        streak = self.streaks[host] = SlowStreak(earlier.jobs + 1, now)
        return streak

    def forget(self, host: str) -> None:
        self.streaks.pop(host, None)
        self.owners.pop(host, None)

    def forget_unused(self, sweep: Sweep) -> bool:
        for host in sweep.drop_unused(self.streaks, SlowStreak()):
            self.owners.pop(host, None)
        return bool(self.streaks)


SLOW_HOSTS = Memory("SlowHosts", SlowHosts)


class JobScoring(Detector):
    """Scores each finished job, and reports a host whose jobs keep scoring high."""

    name = "host_slow"
    kind = "host_failing"

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        facts = job.facts
        if not job.started or facts.subdag is not None or facts.service:
            return
        scores = SCORES.of(self.owners[workflow.owner])
        stopped = job.staging_out or job.ended
        stage_in = job.started - (job.staging_in or job.started)
        times = stopped - job.started, stage_in, job.ended - stopped, job.cpu
        whole = job.state == SUCCEEDED and job.starts == 1 and not job.paused
        work = identity(workflow, job)
        job.score = score = scores.model.score_job(
            work, facts.type, job.host, times, learn=whole, host_only=job.outside_sample
        )
        if not whole:
            return
        scores.usual.update(score)
        if job.host:
            slow_hosts = SLOW_HOSTS.of(self._site)
            if score * self.settings.sensitivity < HIGH_SCORE:
                if score < LOW_SCORE:
                    scores.well_on, scores.well_at = job.host, job.ended
                if job.host in slow_hosts.streaks:
                    slow_hosts.forget(job.host)
                    self.resolve(self.site_at(workflow), "its jobs do well again", job.host)
            elif score > scores.usual.value + ABOVE_OTHERS and _others_did_well(scores, job):
                self._suspect(workflow, job, job.host, scores.usual.value)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        streak = SLOW_HOSTS.of(workflow).streaks.get(key)
        if streak and workflow.now < streak.latest + QUIET_S:
            if self.firing(workflow, key):
                self.schedule(workflow, streak.latest + QUIET_S, key)
        else:
            SLOW_HOSTS.of(workflow).forget(key)
            self.resolve(workflow, "no job has been slow there lately", key)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        return AlertText(
            f"{problem.host} is slow: {plural(evidence['jobs_in_a_row'], 'job')} in a row scored"
            f" high there (now {evidence['score']}, against {evidence['usual_score']} on all"
            " hosts)",
            "Its administrator should check its load, disks and network",
            f"condor_status -long {quote(str(problem.host))}",
        )

    def _suspect(self, workflow: Workflow, job: Job, host: str, usual: float) -> None:
        site = self.site_at(workflow)
        streak = SLOW_HOSTS.of(site).extend(host, workflow.owner, site.now)
        # The alert is updated only when the streak has doubled.
        if streak.jobs % STREAK == 0 and (streak.jobs // STREAK).bit_count() == 1:
            if not self.firing(site, host):
                self.schedule(site, site.now + QUIET_S, host)
            evidence = {
                "jobs_in_a_row": streak.jobs,
                "score": round(job.score, 1),
                "usual_score": round(usual, 1),
            }
            quota = Quota(workflow.owner)
            self.fire(site, host, severity="info", host=host, evidence=evidence, quota=quota)


def _others_did_well(scores: JobScores, job: Job) -> bool:
    return scores.well_on != job.host and scores.well_at > job.started
