"""The filters of `alerts`, and its count of open problems, on real Kafka."""

import json

import msgspec
import pytest

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.schema.alerts import WorkflowRef
from tests.support.alerts import make_alert, publish
from tests.support.views import make_workflow


@pytest.fixture
def sweep(kafka, tmp_path):
    """Alice's workflow of the clusters 5 to 9 has a hold in cluster 7. Bob's is healthy."""
    workflow = make_workflow("a", path=str(tmp_path), clusters=[(5, 9)])
    alert = make_alert("a", workflow=WorkflowRef(workflow.id, workflow.name, workflow.path))
    topic = Topics(kafka.prefix).workflows
    ensure_topics(kafka, topic)
    with clients.producer(kafka) as producer:
        for each in (workflow, make_workflow("b", owner="bob", clusters=[(10, 10)])):
            producer.send(topic, msgspec.json.encode(each), each.id.encode()).get(60)
    publish(kafka, alert)
    return alert


def test_a_workflow_is_found_by_all_that_its_owner_calls_it(run, sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ("a.dag", sweep.workflow.id, f"{tmp_path}/", ".", "7", "9", "5.3")
    for options in [("--owner", "ALICE"), *(("--workflow", name) for name in names)]:
        found = run("alerts", "--json", *options).stdout.splitlines()
        assert [json.loads(line)["id"] for line in found] == [sweep.id], options


def test_an_unknown_name_is_not_called_healthy(run, sweep):
    for options in (["--owner", "alcie"], ["--workflow", "11"], ["--open", "--source", "ap9"]):
        result = run("alerts", *options)
        assert result.stdout == ""
        assert f"{options[-1]}." in result.stderr and "No known workflow" in result.stderr
    assert run("alerts", "--workflow", "10").stdout == "No alerts.\n"
    assert run("alerts", "--open", "--owner", "Bob").stdout == "No open alerts.\n"


def test_a_consequence_is_counted_with_its_cause(kafka, run):
    cause = make_alert("hold")
    effect = make_alert("end", severity="critical", evidence={"caused_by": [cause.id]})
    publish(kafka, cause, effect, make_alert("note", severity="info"))
    report = run("alerts", "--open").stdout
    assert "led to  problem end" in report
    assert report.endswith("1 open problem (1 critical, 0 warnings, 1 for information).\n")
