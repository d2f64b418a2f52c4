"""Which part of a long history may wait for the queue."""

import pytest

from condorwatch.producers.formats.job_ads import QueueListing
from condorwatch.producers.schedd.earlier_jobs import split_history
from condorwatch.producers.schedd.messages import QueueResult

QUEUED = {"ClusterId": 7, "Owner": "alice", "Iwd": "/a", "UserLog": "all.log", "DAGManJobId": 5}
OTHERS = [{"ClusterId": 100 + n, "Owner": "alice", "Iwd": "/b"} for n in range(1000)]


@pytest.mark.parametrize(
    "tie", [{"ClusterId": 7}, {"Iwd": "/a"}, {"UserLog": "../a/all.log"}, {"DAGManJobId": 5}]
)
def test_a_job_that_may_share_a_workflow_with_a_queued_one_does_not_wait(tie):
    related = {"ClusterId": 6, "Owner": "alice", "Iwd": "/c"} | tie
    result, waiting = split_history(QueueResult(0, QueueListing(0, [QUEUED]), [related, *OTHERS]))
    assert (result.departures, waiting) == ([related], OTHERS)


def test_a_short_history_does_not_wait():
    result = QueueResult(0, QueueListing(0, [QUEUED]), OTHERS[:10])
    assert split_history(result) == (result, [])
