"""A real job's ad and its event log give the same usage."""

import json

from condorwatch.producers.formats.job_ad_usage import usage_in
from tests.support.log_writing import scan
from tests.support.processes import wait_until

FILES = {
    "copy.sh": "#!/bin/sh\nhead -c 1000 input > output\n",
    "input": "x" * 300_000,
    "job.sub": "executable = copy.sh\nshould_transfer_files = YES\ntransfer_input_files = input\n"
    "request_memory = 64\nrequest_disk = 10 MB\nlog = job.log\nqueue\n",
}


def test_the_ad_agrees_with_the_log(pool):
    folder = pool.folder(FILES)
    job = pool.run("condor_submit", "-terse", "job.sub", cwd=folder).split()[0]
    pool.run("condor_wait", "-wait", "120", "job.log", cwd=folder)
    listing = wait_until(lambda: pool.run("condor_history", "-json", "-match", "1", job).strip())
    from_ad = usage_in(json.loads(listing)[0])
    submitted, *_, end = (each for each in scan(folder / "job.log") if each.job == job)
    for usage in (from_ad, end.usage):
        assert (usage.sent_bytes, usage.received_bytes // 1000) == (1000, 300)
        assert (usage.requested.memory_mb, usage.requested.disk_mb) == (64, 10)
    assert from_ad.allocated == end.usage.allocated
    assert from_ad.transfer_seconds is not None
    assert submitted.facts.requests.disk_mb == 10
