"""What `rerun` writes, submitted to a real pool."""

import pytest

from tests.cli.test_rerun import rerun
from tests.live.command_kinds import covers
from tests.producers.schedd.test_discovery import submit  # noqa: F401
from tests.support.processes import wait_until
from tests.support.receivers import MailServer

PROGRAM = '#!/bin/sh\necho "$*" >> ran\ncase "$*" in *bad*) test -e fixed;; esac\n'
SUBMIT = """universe = local
executable = align
arguments = $(Process) $INT(ProcId,%02d) $(Row) $(sample) $(options)
error = $(Process).err
log = job.log
{}
queue sample, options from samples.txt
"""


@covers("condor_submit")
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
    pool.shell(command)
    pool.run(*wait, cwd=folder)
    assert sorted((folder / "ran").read_text().splitlines()) == failed
    assert rerun(folder) == "Found no failed work to run again.\n"


def test_the_mail_at_the_end_comes_once_with_a_command_that_works(submit, pool, spawn):  # noqa: F811
    description = SUBMIT.format("").replace("queue sample, options from samples.txt", "queue")
    dag = 'JOB one job.sub\nVARS one sample="bad"\n'
    folder = submit({"align": PROGRAM, "job.sub": description, "run.dag": dag}, until_gone=True)
    with MailServer() as mail:
        notify = {"TO": mail.url, "FINISHED": "true", "WAIT": "0", "DIGEST_WINDOW": "0"}
        env = {f"CONDORWATCH_NOTIFY_{key}": value for key, value in notify.items()}

        def ends():
            return [m.get_content() for _, m in mail.mails if "failed after" in m["Subject"]]

        watch = spawn("watch", folder, "--timezone", "UTC", env=env)
        wait_until(ends, timeout=150)
        watch.stop()
        watch = spawn("watch", folder, "--timezone", "UTC", env=env)
        wait_until(lambda: "run.dag" in watch.output)
        watch.stop()
    [text] = ends()
    print(text)
    command = rerun(folder).splitlines()[-1].strip()
    assert f"Rerun:   {command}" in text
    (folder / "fixed").touch()
    pool.shell(command)
    wait_until(lambda: len((folder / "ran").read_text().splitlines()) == 2)
