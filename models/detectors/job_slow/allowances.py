"""Reasons for which one job may take longer than its peers: its host, and its arguments."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final

from msgspec import Struct, field

from condorwatch.models.detectors.host_tables import claim_host
from condorwatch.models.detectors.job_slow.limits import OWN_MARGIN, RunningJob, RunTimeLimits
from condorwatch.models.learners.repeats import Repeats
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Workflow

MIN_PEERS: Final = 3  # jobs that show a host to be slow, or arguments to mean more work
RUNNING_PEERS_MARGIN: Final = 2  # while those are all still running
LATE: Final = 0.75  # a job past this share of its limit counts as late
SLOW_HOST: Final = 1.5  # a host that takes this many times the usual gets an allowance
SLOWEST_HOST: Final = 4  # a host slower than this is no excuse


class HostPaces(Struct):
    """Each host's run times, for all owners, as multiples of what the limit takes as usual."""

    paces: Repeats = field(default_factory=lambda: Repeats(window=5, capacity=5000))
    owners: dict[str, str] = {}  # of the hosts that only one has used

    def learn(self, host: str, owner: str, pace: float) -> None:
        paces = self.paces
        for other in claim_host(paces.recent, self.owners, host, owner, paces.capacity):
            paces.forget(other)
        paces.update(host, pace)

    def forget_unused(self, sweep: Sweep) -> bool:
        for host in sweep.drop_unused(self.paces.recent, []):
            self.owners.pop(host, None)
        return bool(self.paces.recent)


HOST_SLOWDOWNS = Memory("HostPaces", HostPaces)


@dataclass
class LatePeers:
    """The jobs that are well on the way to their limit. They are counted only if that matters."""

    workflow: Workflow
    running: Sequence[tuple[str, RunningJob]]
    limits: RunTimeLimits

    @cached_property
    def counts(self) -> Counter[str]:
        late: Counter[str] = Counter()
        for job_id, each in self.running:
            is_late = self.workflow.now - each.began > LATE * self.limits.limit(each.before)
            if is_late and (job := self.workflow.jobs.get(job_id)):
                late.update((f"host {job.host}", f"arguments {job.facts.arguments}"))
        return late


def allow(limit: float, job: Job, paces: Repeats, arguments: Repeats, late: LatePeers) -> float:
    """The limit, raised for a slow host and for arguments that mean more work."""
    if job.host:
        pace = paces.get(job.host, MIN_PEERS)
        if pace is None:
            pace = RUNNING_PEERS_MARGIN if late.counts[f"host {job.host}"] >= MIN_PEERS else 1
        if pace >= SLOW_HOST:
            limit *= min(pace, SLOWEST_HOST)
    if job.facts.arguments:
        took = arguments.get(arguments_key(job))
        if took is not None:
            return max(limit, OWN_MARGIN * took)
        if late.counts[f"arguments {job.facts.arguments}"] >= MIN_PEERS:
            return RUNNING_PEERS_MARGIN * limit
    return limit


def arguments_key(job: Job) -> str:
    return f"{job.facts.type}/{job.facts.arguments}"
