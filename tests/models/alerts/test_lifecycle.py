from condorwatch.models.alerts import lifecycle
from condorwatch.models.detectors.workflow_stalled import WorkflowStalled
from condorwatch.models.engine import Engine
from condorwatch.models.state import seen_offsets
from condorwatch.models.tracking import workflows
from condorwatch.schema.transitions import JobFacts, Transition
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import EPOCH, Script, at


def test_ten_thousand_failures_are_one_alert_in_a_few_dozen_records(run):
    for n in range(10_000):
        run.job(f"n{n}", n / 2, 5, "failed")
    records = run.records("job_failed")
    assert len({record.id for record in records}) == 1
    assert len(records) <= 48
    assert [record.revision for record in records] == list(range(1, len(records) + 1))
    assert (records[-1].count, len(records[-1].jobs)) == (10_000, 20)


def test_an_update_is_published_within_ten_seconds(run):
    run.job("a", 0, 5, "failed")
    run.job("b", 0, 7, "failed")
    engine = Engine("ap1", DetectionSettings())
    assert [each.count for each in engine.process(run.transitions()[:-2])] == [1]
    assert [each.count for each in engine.process([Transition(EPOCH + 18, "tick")])] == [2]


def test_a_failure_resolves_when_its_retry_succeeds(run):
    run.job("a", 0, 5, "failed")
    run.job("a", 20, 5)
    first, last = run.records("job_failed")
    assert (first.id, first.status, last.status, at(last)) == (last.id, "firing", "resolved", 26)


def test_no_alert_fires_for_ever_and_its_workflow_leaves(run):
    run.job("a", 0, 5, "failed")
    run.add(9, "workflow_ended", role="dagman", exit_code=1)
    engine = Engine("ap1", DetectionSettings())
    last = {each.kind: each for each in engine.process(run.transitions(until=2 * 86400))}
    assert set(last) == {"job_failed", "workflow_failed"}
    assert {(at(each), each.evidence["resolution"]) for each in last.values()} == {
        (86409, "expired")
    }
    assert engine.source_status().open_alerts == 0
    assert "workflow/w" not in engine.dump_changes()
    assert [(each.state, each.alerts) for each in engine.take_statuses()] == [("failed", [])]


def test_a_leap_of_weeks_costs_few_looks_and_the_next_move_is_still_seen(run, monkeypatch):
    looks, look = [], WorkflowStalled.on_periodic_check
    monkeypatch.setattr(
        WorkflowStalled, "on_periodic_check", lambda *given: looks.append(look(*given))
    )
    job = run.job("a", 0, wait=None)
    run.add(25 * 86400, "started", job=job, node="a")
    first, *_, last = run.records("workflow_stalled", until=25 * 86400 + 1000)
    assert at(first) < 86400
    assert last.evidence["resolution"] == "moving again"
    assert len(looks) < 200


def test_a_resend_counts_once_even_after_its_workflow_has_left(run, monkeypatch):
    monkeypatch.setattr(seen_offsets, "GENERATION_SIZE", 1)
    run.job("a", 0, 5, "failed")
    run.add(9, "workflow_ended", role="dagman", exit_code=1)
    engine = Engine("ap1", DetectionSettings())
    assert engine.process(run.transitions(until=5 * 86400))
    engine = Engine.restore("ap1", DetectionSettings(), engine.dump_changes())
    assert engine.process(run.transitions(until=6 * 86400)) == []


def test_a_workflow_that_is_behind_is_not_moved_by_the_clock(run):
    run.job("first", 0, 1, facts=JobFacts("split"))
    run.job("a", 0)
    engine = Engine("ap1", DetectionSettings())
    engine.process(run.transitions()[:-2])
    assert engine.process([Transition(EPOCH + 3600, "tick", behind=("w",))]) == []
    assert {each.kind for each in engine.process([Transition(EPOCH + 3601, "tick")])} == {
        "workflow_stalled"
    }


def test_a_log_found_late_raises_no_false_stall(run):
    for n in range(50):
        run.job(f"n{n}", 30 * n, 20)
    run.add(1500, "workflow_ended", role="dagman", exit_code=0)
    engine = Engine("ap1", DetectionSettings())
    late = [Transition(EPOCH + 86400, "tick"), *run.transitions(until=86401)]
    assert engine.process(late) == []


def test_one_owner_at_a_limit_is_reported_and_others_go_on(monkeypatch):
    monkeypatch.setattr(lifecycle, "MOST_OPEN_ALERTS", 3)
    monkeypatch.setattr(workflows, "MOST_WORKFLOWS", 5)
    script = Script()
    for n in range(9):
        script.dag(f"w{n}", at=n, owner="bob" if n == 8 else "alice")
        script.job("a", n, 5, "failed", workflow=f"w{n}", host=f"wn{n}")
    assert [each.owner for each in script.alerts("job_failed")] == ["alice"] * 3 + ["bob"]
    assert "alice has" in script.alerts("source_fault")[0].summary


def test_a_type_for_each_job_does_not_make_an_alert_for_each(run):
    for n in range(1000):
        run.job(f"n{n}", n, 5, "failed", facts=JobFacts(f"type{n}"))
    alerts = run.alerts("job_failed")
    assert len(alerts) <= lifecycle.MOST_PROBLEMS + 1
    assert sum(each.count for each in alerts) == 1000


def test_rates_are_in_event_time(run):
    for n in range(600):
        run.job(f"n{n}", 6 * n, 3)
    engine = Engine("ap1", DetectionSettings())
    engine.process(run.transitions(until=3720))
    (status,) = engine.take_statuses()
    assert status.rates["succeeded"] == {"1m": 0, "5m": 6, "15m": 8.667, "1h": 9.667}
    assert sum(row[3] for row in status.series.rows) == status.counts.succeeded == 600


def test_state_is_flat_over_a_month_of_workflows():
    script = Script()
    for n in range(30 * 24):
        script.dag(f"w{n}", at=3600 * n)
        for k in range(10):
            end = "failed" if k == n % 20 else "succeeded"
            script.job(f"n{k}", 3600 * n, 60 + k, end, workflow=f"w{n}")
        script.add(3600 * n + 99, "workflow_ended", f"w{n}", "dagman", exit_code=0)
    events = script.transitions()
    engine, stored, sizes = Engine("ap1", DetectionSettings()), {}, []
    third = len(events) // 3
    for start in range(0, 3 * third, third):
        engine.process(events[start : start + third])
        stored = {name: part for name, part in (stored | engine.dump_changes()).items() if part}
        sizes.append(sum(len(part) for name, part in stored.items() if name != "source"))
    assert sizes[2] < 1.2 * sizes[0]
