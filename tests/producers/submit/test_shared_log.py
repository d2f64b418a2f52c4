"""Two submit files name one log: a resubmission ends a failure, and other work does not."""

import os

import pytest

from condorwatch.producers.submit.catalog import Catalog
from tests.producers.diagnosis.test_error_advice import alerts_of
from tests.support.log_writing import START, append, event, life, write

BY_ID, BY_SAMPLE = "$(Cluster).$(Process).err", "$(sample).err"
TABLE = "\tPartitionable Resources :    Usage  Request Allocated\n\t   Memory (MB)          : {:>8} {:>8} {:>9}\n...\n"  # noqa: E501


def submit(samples, error, program="align", memory=64):
    return (
        f"executable = {program}\narguments = $(sample)\nlog = job.log\nerror = {error}\n"
        f"request_memory = {memory}\nqueue sample in ({samples})\n"
    )


def cluster(number, *ends, memory=None):
    text = "".join(event("submit", f"{number}.{n}", 60 * number) for n in range(len(ends)))
    for n, end in enumerate(ends):
        ended = event(end, f"{number}.{n}", 60 * number + 9)
        text += ended.replace("...\n", TABLE.format(1, memory, memory)) if memory else ended
    return text


def failed_jobs(folder, submit_files, files):
    write(folder, submit_files)
    for name in submit_files:
        os.utime(folder / name, (START, START))
    return [
        job.job
        for each in alerts_of(folder, files)
        if each.kind == "job_failed"
        for job in each.jobs
    ]


@pytest.mark.parametrize("error", [BY_ID, BY_SAMPLE, "/dev/null"])
@pytest.mark.parametrize(
    ("again", "ends", "still_failed"),
    [
        ({"samples": "a b c", "memory": 512}, ["end"] * 3, []),
        ({"samples": "b"}, ["end"], []),
        ({"samples": "a"}, ["end"], ["1.1"]),
        ({"samples": "b", "program": "merge"}, ["end"], ["1.1"]),
        ({"samples": "a b c", "program": "merge"}, ["end"] * 3, ["1.1"]),
        ({"samples": "b c a"}, ["end"] * 3, ["1.1"]),  # either file may have made each cluster
    ],
)
def test_only_the_same_work_ends_a_failure(tmp_path, error, again, ends, still_failed):
    both = {"job.sub": submit("a b c", error), "again.sub": submit(error=error, **again)}
    files = dict.fromkeys(["1.0.err", "1.1.err", "2.0.err", "a.err", "b.err", "c.err"], "")
    files["job.log"] = cluster(1, "end", "fail", "end") + cluster(2, *ends)
    assert failed_jobs(tmp_path, both, files) == still_failed


@pytest.mark.parametrize(("memory", "still_failed"), [(64, []), (512, ["1.0"])])
def test_the_requested_memory_tells_two_programs_apart(tmp_path, memory, still_failed):
    both = {"job.sub": submit("a", BY_ID), "merge.sub": submit("a", BY_ID, "merge", 512)}
    log = cluster(1, "fail", memory=64) + cluster(2, "end", memory=memory)
    assert failed_jobs(tmp_path, both, {"job.log": log}) == still_failed


def test_copies_of_a_submit_file_agree_on_the_error_file(tmp_path):
    copies = dict.fromkeys(["job.sub", "copy.sub"], submit("a", "errors/$(sample).txt"))
    files = {"job.log": cluster(1, "fail"), "errors/a.txt": "KeyError: 'chrM'\n"}
    [alert] = alerts_of(tmp_path, copies | files)
    assert "KeyError" in alert.summary


def test_a_second_submit_file_changes_neither_the_workflow_nor_the_work(tmp_path):
    write(tmp_path, {"job.sub": submit("a", BY_ID), "job.log": life("1.0", 0, end="fail")})
    log, catalog = str(tmp_path / "job.log"), Catalog()
    first = catalog.cluster_of(log, None, "1.0")
    write(tmp_path, {"more.sub": submit("a", BY_ID, memory=512)})
    append(tmp_path / "job.log", event("submit", "2.0", 60))
    second = Catalog().cluster_of(log, None, "2.0")
    assert second.submission.family == first.submission.family
    assert second.describe("2.0").facts.work == first.describe("1.0").facts.work


def test_a_new_job_is_not_given_to_the_file_whose_earlier_job_left_an_error_file(tmp_path):
    write(tmp_path, {"job.sub": submit("a", "a.err"), "b.sub": submit("a", "b.err", "merge")})
    write(tmp_path, {"a.err": "", "job.log": cluster(1, "fail") + event("submit", "2.0", 99)})
    assert Catalog().cluster(tmp_path / "job.log", None, "2.0").facts.work is None
