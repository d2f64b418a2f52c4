"""Lets a long history wait, so that the jobs in the queue are followed first."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from condorwatch.producers.formats.job_ads import Ad, integer, text
from condorwatch.producers.schedd.messages import QueueResult
from condorwatch.producers.schedd.workflow_of_ad import path_in

_MANY_ADS: Final = 1000  # fewer are learned in half a second


def split_history(result: QueueResult) -> tuple[QueueResult, list[Ad]]:
    """Takes out the jobs that have left and share no workflow with a queued one, if they are many.

    The others stay, because the logs of one workflow must be merged by time.
    """
    if len(result.departures) < _MANY_ADS:
        return result, []
    queued = {tie for ad in (result.snapshot.ads if result.snapshot else ()) for tie in _ties(ad)}
    related: list[Ad] = []
    unrelated: list[Ad] = []
    for ad in result.departures:
        (unrelated if queued.isdisjoint(_ties(ad)) else related).append(ad)
    if len(unrelated) < _MANY_ADS:
        return result, []
    return replace(result, departures=related), unrelated


def _ties(ad: Ad) -> Iterator[object]:
    """What the jobs of one workflow may have in common."""
    yield ad["ClusterId"]
    yield text(ad, "Owner"), text(ad, "Iwd")
    yield from filter(None, (integer(ad, "DAGManJobId"), path_in(ad, "UserLog")))
