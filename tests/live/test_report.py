"""The totals of `report` agree with condor_history."""

import json

import pytest
from click.testing import CliRunner

from condorwatch.cli.main import main
from tests.support.processes import wait_until

FILES = {
    "work.sh": "#!/bin/sh\n"
    '[ $1 = 0 ] || (ulimit -t $1; while :; do :; done)\nsleep "$2"\nexit "$3"\n',
    "job.sub": "executable = work.sh\nshould_transfer_files = YES\nrequest_memory = 64\n"
    "log = job.log\nqueue arguments from (\n3 1 0\n0 4 0\n0 4 7\n0 600 0\n)\n",
}
JOBS = 4


def test_the_counts_and_hours_agree(pool):
    folder = pool.folder(FILES)
    cluster = pool.run("condor_submit", "-terse", "job.sub", cwd=folder).split(".")[0]
    try:
        wait_until(lambda: f"001 ({int(cluster):03}.003" in (folder / "job.log").read_text())
        for process in range(JOBS - 1):
            pool.run("condor_wait", "-wait", "120", "job.log", f"{cluster}.{process}", cwd=folder)
    finally:
        pool.clear(folder)
    pool.run("condor_wait", "-wait", "120", "job.log", cwd=folder)

    def history():
        ads = json.loads(pool.run("condor_history", "-json", "-match", JOBS, cluster) or "[]")
        return len(ads) == JOBS and ads

    ads = wait_until(history, interval=0.5)
    result = CliRunner().invoke(main, ["report", str(folder), "--json", "--timezone", "UTC"])
    [row] = map(json.loads, result.stdout.splitlines())
    good = [ad for ad in ads if ad["JobStatus"] == 4 and ad["ExitCode"] == 0]
    removed = [ad for ad in ads if ad["JobStatus"] == 3]
    assert (row["succeeded"], row["removed"]) == (len(good), len(removed))
    assert (row["succeeded"], row["failed"], row["removed"], row["evicted"]) == (2, 1, 1, 0)

    def total(name, among=ads):
        return sum(ad.get(name, 0) for ad in among)

    # Timestamps are whole seconds, and the shadow starts before an attempt's first event.
    wall = total("RemoteWallClockTime")
    assert 3600 * row["slot_hours"] == pytest.approx(wall, abs=2 * JOBS)
    lost = wall - total("RemoteWallClockTime", good)
    assert 3600 * row["slot_hours_lost"] == pytest.approx(lost, abs=2 * (JOBS - len(good)))
    cpu = total("RemoteUserCpu") + total("RemoteSysCpu")
    assert 3600 * row["cpu_hours_used"] == pytest.approx(cpu, abs=1)
