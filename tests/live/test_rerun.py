"""What `rerun` writes, submitted to a real pool."""

import pytest

from tests.cli.test_rerun import rerun
from tests.producers.schedd.test_discovery import submit  # noqa: F401

PROGRAM = '#!/bin/sh\necho "$*" >> ran\ncase "$*" in *bad*) test -e fixed;; esac\n'
SUBMIT = """universe = local
executable = align
arguments = $(Process) $INT(ProcId,%02d) $(Row) $(sample) $(options)
error = $(Process).err
log = job.log
{}
queue sample, options from samples.txt
"""


@pytest.mark.parametrize("factory", ["", "max_materialize = 4"])
def test_exactly_the_failed_items_run_again(submit, pool, factory):  # noqa: F811
    samples = "good -a\nbad1, -b -c\nfine -d\nbad2 -e\n"
    folder = submit({"align": PROGRAM, "job.sub": SUBMIT.format(factory), "samples.txt": samples})
    wait = ("sh", "-c", "for log in *.log; do condor_wait -wait 90 $log; done")
    pool.run(*wait, cwd=folder)
    failed = sorted(line for line in (folder / "ran").read_text().splitlines() if "bad" in line)
    assert failed == ["1 01 1 bad1 -b -c", "3 03 3 bad2 -e"]
    (folder / "ran").unlink()
    (folder / "fixed").touch()
    command = rerun(folder, "--output", folder / "rerun.sub").splitlines()[-1]
    pool.run("sh", "-c", command)
    pool.run(*wait, cwd=folder)
    assert sorted((folder / "ran").read_text().splitlines()) == failed
    assert rerun(folder) == "No failed work is left to run again.\n"
