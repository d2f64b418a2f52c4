import pytest

from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.submit.expressions import number
from condorwatch.producers.submit.requests import has_memory_retries
from condorwatch.schema.transitions import Resources


def facts_of(folder, text, job="1.0"):
    (folder / "a.sub").write_text(f"executable = fit\nlog = a.log\n{text}\n")
    return Catalog().cluster(folder / "a.log", None, job).facts


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("request_memory = 2048\nrequest_disk = 2048", Resources(2048, 2)),
        ("Request_Memory = 1.5 GB\nrequest_disk=10g", Resources(1536, 10240)),
        ("RequestMemory = 2*1024\nrequest_cpus = 4\nrequest_GPUs = 1", Resources(2048, None, 4, 1)),
        ("+RequestMemory = 300\nrequest_gpus = 0", Resources(300)),
        ("request_memory = ifThenElse(NumHolds > 0, 4096, 2048)\nrequest_cpus = -1", None),
    ],
)
def test_requests_are_read_as_condor_submit_reads_them(tmp_path, lines, wanted):
    assert facts_of(tmp_path, f"{lines}\nqueue").requests == wanted


def test_each_item_may_have_its_own_request(tmp_path):
    text = "request_memory = $(size)\nretry_request_memory = 5 GB, 6000\nqueue size in (1GB, 3GB)"
    found = [facts_of(tmp_path, text, job) for job in ("1.0", "1.1")]
    assert [each.requests.memory_mb for each in found] == [1024, 3072]
    assert found[0].retry_memory_mb == (5120, 6000)


def test_an_ad_gives_its_requests():
    ad = {"RequestMemory": 512, "RequestDisk": "/Expr(DiskUsage)/", "RetryRequestMemory": [1, 2]}
    facts = Catalog().from_ad(ad | {"ClusterId": 1, "ProcId": 0}, None).facts
    assert (facts.requests, facts.retry_memory_mb) == (Resources(512), (1, 2))


def test_memory_retries_came_in_25_2():
    versions = [
        f"$CondorVersion: {each} 2025-10-01 $" for each in ("25.0.4", "25.2.1", "26.0.0", "")
    ]
    assert list(map(has_memory_retries, versions)) == [False, True, True, None]


def test_a_number_that_runs_into_a_word_prints_no_warning(recwarn):
    assert [number(text) for text in ("1if", "2or 3", "1e3 * 2")] == [None, None, 2000]
    assert not recwarn
