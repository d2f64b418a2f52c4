"""Job policies and refusals by the negotiator, on a real pool and through discovery."""

import time
from contextlib import closing

import pytest

from tests.live.cases import plain
from tests.producers.schedd.test_discovery import Stream, submit  # noqa: F401
from tests.support.processes import wait_until


@pytest.fixture
def refused(submit, pool):  # noqa: F811
    def refused(*commands):
        """Two jobs that have been idle for an hour, as far as their ads show."""
        lines = ("executable = /bin/true", "log = job.log", *commands, "queue 2")
        folder = submit({"job.sub": "\n".join(lines)})
        ours, hour_ago = f'Iwd == "{folder}"', int(time.time()) - 3600
        pool.run("condor_qedit", "-constraint", ours, "EnteredCurrentStatus", hour_ago)
        query = ("condor_q", "-constraint", f"{ours} && LastRejMatchTime > 0", "-af", "Owner")
        return folder, lambda: pool.run(*query)

    return refused


def test_the_collector_shows_why_no_slot_matches(refused):
    cases = {
        "asks for 640 GB of memory; the largest": refused("request_memory = 640GB"),
        'requires OpSys == "PLAN9"': refused('requirements = OpSys == "PLAN9"'),
        "requires TARGET.Cpus > Least": refused(
            "requirements = TARGET.Cpus > Least", "+Least = 999"
        ),
    }
    for _, is_refused in cases.values():
        wait_until(is_refused)
    with closing(Stream()) as stream:
        for words, (folder, _) in cases.items():

            def found(folder=folder):
                return {t.job: t.mismatch for t in stream.of(folder, "observed") if t.mismatch}

            stream.wait(lambda: len(found()) == 2)
            assert all(words in each.line and not each.pool_grows for each in found().values())


def test_the_verdicts_are_what_the_schedd_then_does(submit):  # noqa: F811
    with closing(Stream()) as stream:
        held = submit(
            plain(
                "exit 3",
                "on_exit_hold = ExitCode != 0",
                "periodic_release = HoldReasonCode == 3 && NumJobStarts < MostStarts",
                "+MostStarts = 2",
            )
        )
        retried = submit(plain("exit 3", "max_retries = 1"))
        stream.wait(lambda: len(stream.of(held, "held")) == 2 and stream.of(retried, "failed"))
    assert [t.policy.plan for t in stream.of(held, "held")] == ["release", "no_release"]
    assert [t.policy.plan for t in stream.of(retried, "evicted")] == ["retry"]
