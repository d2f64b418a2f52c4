"""An alert says only what is true of the attempts that are in it now."""

from condorwatch.models.alerts.attempts import MOST_ATTEMPTS
from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Diagnosis, JobFacts, PolicyVerdict
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import at


def error(line, file="job.err", shape=None):
    return Diagnosis("exit_code", line=line, file=file, shape=shape or line.split(":")[0])


def missing(name):
    return Diagnosis("missing_input", True, line=f"cannot read {name}", subject=name)


def firing(run, kind, **options):
    return [each for each in run.alerts(kind, **options) if each.status == "firing"]


def test_nothing_of_a_recovered_node_stays_behind(run):
    run.job("a", 0, 5, "failed", diagnosis=error("KeyError: 1", "a.err"), exit_code=3)
    run.job("b", 0, 6, "failed", diagnosis=error("KeyError: 2", "b.err"), host="wn2")
    run.job("a", 30, 5)
    (alert,) = firing(run, "job_failed")
    assert alert.summary == "Node b failed: KeyError: 2"
    names = "file", "hosts", "exit_codes"
    assert [alert.evidence[name] for name in names] == ["b.err", ["wn2"], [1]]


def test_a_node_moves_to_the_alert_of_its_latest_error(run):
    run.job("a", 0, 5, "failed", diagnosis=error("KeyError: 1"))
    run.job("a", 30, 5, "failed", diagnosis=error("OSError: 1"))
    run.job("a", 60, 5, "failed", diagnosis=error("OSError: 2"))
    (alert,) = firing(run, "job_failed")
    assert alert.summary == "Node a (2 attempts) failed: OSError: 2"


def test_many_distinct_errors_make_a_handful_of_alerts(run):
    for n in range(1000):
        run.job(f"n{n}", 0, 5, "failed", diagnosis=error(f"Error{n}: no"))
    alerts = firing(run, "job_failed")
    assert [each.count for each in alerts] == [1, 1, 1, 1, 1, 995]
    assert "various other errors, such as Error5: no" in alerts[-1].summary


def test_a_last_line_that_is_no_error_stays_out_of_the_summary(run):
    run.job("a", 0, 5, "failed", diagnosis=Diagnosis("exit_code", line="step 3", file="a.err"))
    assert run.alerts("job_failed")[0].summary == "Node a failed: exit code 1"


def test_overwritten_evidence_is_said_to_be_gone(run):
    run.job("a", 0, 5, "failed", diagnosis=Diagnosis("exit_code", file="x.err", overwritten=True))
    run.job("b", 9, 5, "failed", diagnosis=error("KeyError: 1", "x.err"))
    gone, kept = run.alerts("job_failed")
    assert "evidence is gone" in gone.advice
    assert "Read x.err" not in gone.advice
    assert "line" not in gone.evidence
    assert kept.advice.startswith("Read x.err")


def test_a_large_alert_stores_the_evidence_of_few_jobs(run):
    for n in range(5 * MOST_ATTEMPTS):
        run.job(f"n{n}", 0, 5, "failed", diagnosis=error(f"KeyError: {n}"))
    engine = Engine("ap1", DetectionSettings())
    engine.process(run.transitions())
    assert engine.dump_changes()["workflow/w"].count(b"KeyError: ") <= MOST_ATTEMPTS + 1


def test_the_last_of_many_held_jobs_is_quoted_for_itself(run):
    count = 3 * MOST_ATTEMPTS
    jobs = [run.job(f"n{n}", 0, 5, "held", diagnosis=missing(f"{n}.fa")) for n in range(count)]
    for job in jobs[:-1]:
        run.add(60, "released", job=job)
    (alert,) = firing(run, "job_held", until=100)
    assert alert.evidence["subjects"] == [f"{count - 1}.fa"]
    assert alert.evidence["command"] == f"condor_release {jobs[-1]}"


def test_holds_for_unlike_reasons_get_an_alert_each(run):
    for n, why in enumerate(["no licence", "no licence", "site is draining"]):
        hold = Diagnosis("other", line=f"Error from slot1@wn{n}: {why}")
        run.job(f"n{n}", 0, 5, "held", diagnosis=hold)
    assert [each.count for each in run.alerts("job_held")] == [2, 1]


def test_a_hold_is_left_to_its_policy_for_a_while(run):
    policy = PolicyVerdict("release", after=300)
    mended = run.job("a", 0, 5, "held", diagnosis=missing("a.fa"), policy=policy)
    stuck = run.job("b", 0, 5, "held", diagnosis=missing("b.fa"), policy=policy)
    run.add(320, "released", job=mended)
    assert run.alarms(until=1100) == set()
    (alert,) = firing(run, "job_held", until=1300)
    assert (alert.severity, at(alert)) == ("warning", 6 + 300 + 900)
    assert alert.evidence["subjects"] == ["b.fa"]
    assert alert.evidence["command"] == f"condor_release {stuck}"


def test_a_crash_behind_exit_zero_is_not_retried(run):
    crash = Diagnosis("signal", line="Segmentation fault", shape="1", crashed=True)
    run.job("a", 0, 5, diagnosis=crash, facts=JobFacts("align", retries=2))
    (alert,) = run.alerts("job_failed")
    assert alert.summary.startswith("Node a exited 0, but its program failed")
    assert "Segmentation fault" in alert.summary
    assert "trying again" not in alert.advice
