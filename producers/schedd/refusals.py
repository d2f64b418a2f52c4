"""Reports idle jobs for which the negotiator finds no match, and why if the slots show it."""

from collections.abc import Iterator, Mapping
from typing import Final

from condorwatch.producers.classads.evaluator import Evaluator
from condorwatch.producers.classads.slots import Pool
from condorwatch.producers.formats.job_ad_state import IDLE, event, refusal_of
from condorwatch.producers.formats.job_ads import Ad, QueueListing, SlotListing, job_id
from condorwatch.producers.masking import excerpt
from condorwatch.producers.schedd.reconcile import TrackedJob
from condorwatch.schema.transitions import Event, Mismatch, Transition

_BATCH: Final = 500  # jobs between two chances to pause


class Refusals:
    """Reports each job once, and again when the reason changes."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._pool: Pool | None = None
        self._reported: dict[str, tuple[object, str, Mismatch | None]] = {}  # and since when

    def use_slots(self, slots: SlotListing) -> None:
        self._pool = Pool(self._evaluator, slots)

    def report(
        self, snapshot: QueueListing, tracked: Mapping[str, TrackedJob]
    ) -> Iterator[list[Transition]]:
        idle = [ad for ad in snapshot.ads if ad["JobStatus"] == IDLE]
        # The negotiator tries only one of a set of like jobs, so the others have no reason.
        reasons = {ad["ClusterId"]: reason for ad in idle if (reason := refusal_of(ad))}
        found: list[Transition] = []
        for count, ad in enumerate((ad for ad in idle if ad["ClusterId"] in reasons), 1):
            job = tracked.get(job_id(ad))
            if job and (job.logged or job.ad_state) and not job.resolved.known.dagman:
                found += self._report(ad, job, reasons[ad["ClusterId"]], snapshot.time)
            if count % _BATCH == 0:
                yield found
                found = []
        if snapshot.complete and self._reported:
            waiting = set(map(job_id, idle))
            self._reported = {job: each for job, each in self._reported.items() if job in waiting}
        yield found

    def _report(self, ad: Ad, job: TrackedJob, reason: str, now: float) -> Iterator[Transition]:
        known, since = job.resolved.known, ad.get("EnteredCurrentStatus")
        earlier = self._reported.get(job_id(ad))
        mismatch = self._pool.mismatch(ad, known.workflow.facts.owner) if self._pool else None
        if earlier == (since, reason, mismatch) or not (mismatch or earlier or refusal_of(ad)):
            return
        self._reported[job_id(ad)] = since, reason, mismatch
        observed = event(ad, Event.OBSERVED, now)
        observed.workflow, observed.node = known.workflow.id, known.node
        observed.reason, observed.mismatch = excerpt(reason), mismatch
        yield observed
