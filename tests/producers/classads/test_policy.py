"""What a job's own policy makes of its holds and exits, from a submit file and a log."""

import subprocess

import pytest

from condorwatch.producers.classads import evaluator
from condorwatch.schema.transitions import PolicyVerdict
from tests.support.log_writing import event, scan, timestamp, write

pytest.importorskip("classad2")

MEMORY = ("Job has gone over cgroup memory limit of 2048 megabytes.", 34)
MISSING = ("Transfer input files failure: No such file or directory", 13)


def logged(number, at, text):
    return f"{number:03} (005.000.000) {timestamp(at)} {text}\n...\n"


def holds(times, why=MEMORY, ran=200, released_by="via condor_release"):
    """With `ran` None, the job is held before it starts."""
    step = (ran or 0) + 400
    return "".join(
        (event("run", "5.0", n * step) if ran else "")
        + logged(12, n * step + (ran or 0), f"Job was held.\n\t{why[0]}\n\tCode {why[1]} Subcode 2")
        + logged(13, n * step + step - 100, f"Job was released.\n\t{released_by}")
        for n in range(times)
    )


def requeue(ending, expression=None):
    said = f"\n\tThe job attribute OnExitRemove expression '{expression}' evaluated to FALSE"
    text = f"Job was evicted.\n\t(0) Job terminated and was requeued\n\t{ending}"
    return event("run", "5.0", 1) + logged(4, 9, text + (said if expression else ""))


def exited(code, expression=None):
    return requeue(f"(1) Normal termination (return value {code})", expression)


@pytest.fixture
def verdicts(tmp_path):
    def verdicts(commands, log, submitted=True):
        log = (event("submit", "5.0", 0) if submitted else "") + log
        write(tmp_path, {"a.log": log, "a.sub": f"executable=a\nlog=a.log\n{commands}\nqueue\n"})
        return [each.policy for each in scan(tmp_path) if each.event in ("held", "evicted")]

    return verdicts


def plans(verdicts):
    return [each and each.plan for each in verdicts]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("", [None] * 3),
        ("periodic_release = False", [None] * 3),
        ("periodic_release = NumJobStarts < 3", ["release", "release", "no_release"]),
        ("periodic_release = MY.NumHolds < 2", ["release", "no_release", "no_release"]),
        ("+PeriodicRelease = JobRunCount <= Most\n+Most = 2", ["release", "release", "no_release"]),
        ("periodic_release = HoldReasonCode == 13 && Unseen > 1", ["no_release"] * 3),
        ("periodic_release = HoldReasonCode == 34 && Unseen =?= 1", ["unknown"] * 3),
        ('periodic_release = regexp("cgroup mem", HoldReason)', ["release"] * 3),
        ("periodic_release = ((", ["unknown"] * 3),
    ],
)
def test_a_release_is_foreseen_until_the_policy_runs_out(verdicts, commands, expected):
    assert plans(verdicts(commands, holds(3))) == expected


def test_counts_are_unknown_in_a_log_that_has_lost_its_start(verdicts):
    found = verdicts("periodic_release = NumJobStarts < 3", holds(1), submitted=False)
    assert plans(found) == ["unknown"]


@pytest.mark.parametrize("now", ["time()", "CurrentTime"])
def test_the_wait_for_a_release_is_found(verdicts, now):
    commands = f"periodic_release = {now} - EnteredCurrentStatus > 3600 * NumJobStarts"
    assert verdicts(commands, holds(2)) == [PolicyVerdict("release", s) for s in (3600, 7200)]


def test_a_users_own_hold_is_never_released(verdicts):
    assert verdicts("periodic_release = true", event("hold", "5.0", 5)) == [None]


@pytest.mark.parametrize(
    ("commands", "log", "futile"),
    [
        ("periodic_release = true", holds(4), True),
        ("periodic_release = NumJobStarts < 5", holds(4, MISSING, ran=None), True),
        ("periodic_release = NumJobStarts < 5", holds(4), False),
        ("periodic_release = true\nrequest_memory = 2 GB", holds(4), True),
        ("periodic_release = true\nrequest_memory = 2048 * (NumJobStarts + 1)", holds(4), False),
        ("periodic_release = true", holds(4, ("Ran for over 72 hours", 26), ran=260_000), False),
    ],
    ids=["endless", "never starts", "runs out", "same request", "growing request", "long attempts"],
)
def test_releases_that_gain_nothing_are_futile(verdicts, commands, log, futile):
    found = verdicts(commands, log)
    assert [bool(each.futile_for) for each in found] == [False, False, futile, futile]


def test_a_sites_release_policy_is_learned_from_the_log(verdicts):
    site = "The system macro SYSTEM_PERIODIC_RELEASE expression 'true' evaluated to TRUE"
    assert plans(verdicts("", holds(2, released_by=site))) == [None, "unknown"]


@pytest.mark.parametrize(
    ("commands", "log", "expected"),
    [
        ("on_exit_remove = ExitCode =!= 85", exited(85), "continue"),
        ("", exited(77, "ExitBySignal == true || ExitCode != 77"), "continue"),
        ("on_exit_remove = false\ncron_minute = 0", exited(0), "continue"),
        ("on_exit_remove = false\ncron_minute = 0", exited(3), None),
        ("on_exit_remove = ExitCode == 0", exited(85), None),
        ("on_exit_remove = ExitCode != 139", exited(139), None),
        ("on_exit_remove = !ExitBySignal", requeue("(0) Abnormal termination (signal 11)"), None),
        ("max_retries = 5", exited(1), "retry"),
        ("", exited(1, "NumJobCompletions > JobMaxRetries || ExitCode =?= 0"), "retry"),
        ("on_exit_remove = ExitCode == 0 || NumJobStarts > 4", exited(1), "retry"),
        ("on_exit_remove = ExitCode == 0 || Unseen", exited(1), "unknown"),
        ("checkpoint_exit_code = 85", event("evict", "5.0", 9), "continue"),
        ("when_to_transfer_output = ON_EXIT_OR_EVICT", event("evict", "5.0", 9), "continue"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_exit_by_design_is_told_from_a_retry_and_a_loop(verdicts, commands, log, expected):
    assert plans(verdicts(commands, log)) == [expected]


def test_without_the_bindings_the_answer_is_unknown(verdicts, monkeypatch):
    monkeypatch.setattr(evaluator, "find_spec", lambda name: None)
    assert plans(verdicts("periodic_release = true", holds(1))) == ["unknown"]


def test_a_run_with_no_hold_or_eviction_starts_no_evaluator(verdicts, monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **_: started.append(arguments))
    verdicts("periodic_release = true", event("run", "5.0", 1) + event("end", "5.0", 9))
    assert started == []
