"""What the child process sends is what the shipper receives."""

import time

import pytest

pytest.importorskip("htcondor2")

from condorwatch.producers.formats.job_ads import QueueListing
from condorwatch.producers.schedd import child, client
from condorwatch.producers.schedd.messages import QueueResult


@pytest.fixture
def lines(capsysbinary, monkeypatch):
    def sent(*results):
        monkeypatch.setattr(child, "_ADS_AT_ONCE", 3)
        for result in results:
            child._send_result(result)
        return capsysbinary.readouterr().out.splitlines(keepends=True)

    return sent


def result_of(queued, departures):
    now = time.time() - 1
    return QueueResult(now, QueueListing(now, list(queued), True), list(departures))


def test_a_result_arrives_whole_and_equal_values_keep_their_types(lines):
    ads = [{"ProcId": n, "Flag": flag} for n, flag in enumerate([1, True, 1.0, None, "1", 0, 1])]
    sent = iter(lines(result_of(ads, ads[:4]), result_of([], [])))
    first, second = client._receive(sent), client._receive(sent)
    assert repr((first.snapshot.ads, first.departures)) == repr((ads, ads[:4]))
    assert (second.ads, second.snapshot.complete) == ([], True)


def test_a_child_that_ends_halfway_gives_no_partial_queue(lines):
    sent = lines(result_of([{"ProcId": n} for n in range(7)], []))
    assert client._receive(sent[:-1]) is None
    assert client._receive([*sent[:-1], sent[-1][:-1]]) is None
