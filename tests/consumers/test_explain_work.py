"""`explain` of a job, a cluster or a workflow, from logs and from Kafka."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from condorwatch.cli.main import main
from condorwatch.cli.output.work_explanation import print_work
from condorwatch.consumers.alerts.acknowledgements import KnownProblems
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.explain.in_logs import LogHistory
from condorwatch.consumers.explain.timeline import assemble, timeline_of
from condorwatch.consumers.explain.work import explain_work
from condorwatch.errors import InputError
from condorwatch.models.tracking.clusters import MOST_RANGES
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import JobRef
from condorwatch.schema.totals import Breakdown, Share
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings
from tests.consumers.conftest import where
from tests.support.alerts import make_alert, publish
from tests.support.run_rows import publish_runs, run_row
from tests.support.runs import RUNS
from tests.support.script import Script


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def from_logs(run, *arguments):
    return invoke("explain", *arguments, "--logs", RUNS / "recorded" / run, "--timezone", "UTC")


def explained(script, name):
    history = LogHistory([("ap1", script.transitions())], DetectionSettings())
    return explain_work(history, name, Filter(), every_job=False)


def events(timeline):
    return [step.event for step in timeline.steps]


def test_a_job_has_its_usage_and_lost_time_in_logs_and_in_kafka_alike(site):
    text = from_logs("hold-release", "381.000").stdout
    for part in ("Job 381.0 of pipeline.dag", "memory 2 MB of 64 MB", "lost: 4 s to holds"):
        assert part in text
    assert "RESOLVED  Node report_002 is held" in text and "condor_release -name" not in text
    local = json.loads(from_logs("hold-release", "381.0", "--json").stdout)
    stored = json.loads(invoke("explain", "381.0", "--json", *where(site)).stdout)
    assert stored["jobs"] == local["jobs"]
    assert [each["alert"]["kind"] for each in stored["alerts"]] == ["job_held"]


def test_a_workflow_shows_the_cause_in_its_sub_dag(site, monkeypatch):
    monkeypatch.setattr("condorwatch.broker.workers.PROMPT_RESTART_S", 0)  # no worker will return
    for result in (
        from_logs("subdag-failure", "samples.dag"),
        invoke("explain", RUNS / "recorded/subdag-failure", *where(site)),
    ):
        assert "2 sub-DAGs" in result.stdout
        assert "CRITICAL  Node qc_006 failed: [E::main] truncated" in result.stdout
        assert "Jobs\n  stage_2 825.0" in result.stdout
    assert "2 workflows fit inner.dag" in from_logs("subdag-failure", "inner.dag").stderr


def test_each_run_of_a_rescued_dag_has_its_own_jobs_and_alerts():
    def of(name):
        return json.loads(from_logs("rescue-rerun", name, "--json").stdout)

    rescue = of("workflow.dag")
    assert ([job["job"] for job in rescue["jobs"]], rescue["alerts"]) == (["904.0", "921.0"], [])
    first = of(rescue["earlier_runs"][0]["id"][:8])
    assert (first["run"]["state"], first["jobs"][0]["job"]) == ("failed", "783.0")
    assert "job_failed" in [each["then"]["kind"] for each in first["alerts"]]
    assert of("776") == first  # DAGMan's own cluster
    assert {step["job"] for step in of("783.0")["jobs"][0]["steps"]} == {"783.0", "904.0"}


def test_an_alert_of_scan_is_explained_from_the_same_logs():
    scanned = invoke("scan", RUNS / "recorded/hold-release", "--timezone", "UTC", "--json")
    held = next(a for a in map(json.loads, scanned.stdout.splitlines()) if a["kind"] == "job_held")
    assert f"job_held {held['id']}" in from_logs("hold-release", held["id"][:8]).stdout
    assert from_logs("hold-release", held["id"], "--jobs").stdout == "381.0 report_002\n"
    assert from_logs("hold-release", "99999.0").exit_code == 2


def test_a_run_whose_transitions_are_gone_still_has_its_summary(kafka, run):
    by = Breakdown(cause=[Share(name="missing_input", example="7.0", failed=1)])
    row = run_row("abcdef0123456789", datetime.now(UTC) - timedelta(days=90), by=by)
    publish_runs(kafka, [replace(row, clusters=[(7, 7)])])
    publish(kafka, make_alert())
    for name in ("abcdef01", "7.0"):
        text = run("explain", name).stdout
        assert "missing input, as in 7.0" in text and "no longer stored" in text


def test_jobs_with_one_number_stay_in_their_own_workflows():
    script = Script()
    for workflow, at, end, host in (("w", 0, "failed", "wn1"), ("v", 100, "succeeded", "wn2")):
        script.plain(workflow, at)
        script.job(None, at, 10, end, job="7.0", workflow=workflow, host=host)
    script.add(100, "matched", "", "daemon", job="7.0", host="wn2")
    ends = {each.run.workflow.id: events(each.jobs[0])[2:] for each in explained(script, "7.0")}
    assert ends == {"w": ["failed"], "v": ["succeeded"]}
    with pytest.raises(InputError, match="2 workflows fit"):
        explained(script, "fit")
    (failed,) = script.alerts("job_failed")
    of_host = replace(failed, workflow=None, host="wn1")
    for alert in (failed, of_host):
        (line,) = assemble(alert.id, [alert], script.transitions()).jobs
        assert events(line) == ["submitted", "started", "failed"]


def test_a_cluster_begins_with_its_failures_and_takes_no_longer_number():
    script = Script()
    script.plain()
    for job, end in (("7.0", "succeeded"), ("7.1", "failed"), ("70.0", "failed")):
        script.job(None, 0, 10, end, job=job)
    assert [line.job for line in explained(script, "7")[0].jobs] == ["7.1", "7.0"]


def test_a_job_is_found_though_its_row_lists_only_newer_clusters():
    script = Script()
    script.dag()
    for number in range(MOST_RANGES + 5):
        script.job(f"n{number}", number, 1, job=f"{100 + 2 * number}.0")
    (found,) = explained(script, "100.0")
    assert (found.run.clusters[0][0] > 100, found.jobs[0].node) == (True, "n0")


def test_an_acknowledged_alert_of_a_run_takes_one_line(capsys):
    script = Script()
    script.plain()
    script.job(None, 0, 10, "failed")
    (work,), known, now = explained(script, "fit"), KnownProblems(), datetime.now(UTC)
    fields = {"severity": "critical", "by": "carol", "time": now, "until": now + timedelta(1)}
    known.add(Acknowledgement(alert=each.alert.id, **fields) for each in work.alerts)
    print_work(work, known, {}, None, UTC)
    text = capsys.readouterr().out
    assert "Known: fit:" in text and "WARNING" not in text and "CRITICAL" not in text


def test_a_timeline_keeps_the_order_of_logs_whose_clock_went_back():
    course = {"submitted": 100, "staging_in": 110, "started": 110, "staging_out": 50, "failed": 50}
    steps = [
        Transition(time, event, role, offset, role, "7.0")
        for role in ("nodes", "job")
        for offset, (event, time) in enumerate(course.items())
        if role == "job" or "staging" not in event
    ]
    for given in (steps, steps[::-1]):
        assert events(timeline_of(JobRef("7.0", None), given)) == list(course)


def test_a_run_whose_end_no_log_shows_is_not_still_running():
    script = Script()
    script.dag(managed=False)
    for at, dagman in ((0, "7.0"), (1000, "8.0")):
        script.add(at, "workflow_started", role="dagman", job=dagman)
        script.job("a", at + 1, 60)
    script.add(1100, "progress", role="dagman", job="8.0")  # so 7.0 has died unseen
    [runs] = LogHistory([("ap1", script.transitions())], DetectionSettings()).runs()
    assert [run.state for run in runs] == ["unknown", "running"]
