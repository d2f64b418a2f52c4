import json
import time

import pytest
from msgspec.structs import replace

import condorwatch
from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.consumers.explain.fetch import explain
from condorwatch.consumers.explain.timeline import MAX_STEPS, assemble
from condorwatch.errors import InputError
from condorwatch.schema.alerts import JobRef
from condorwatch.schema.transitions import Transition, encode_batch
from condorwatch.settings import Settings
from tests.support.alerts import make_alert, publish, revise

DAY = 86400


@pytest.fixture
def kafka(site):
    return site


def newest(kafka, **filters):
    return list(condorwatch.subscribe(kafka.brokers, prefix=kafka.prefix, follow=False, **filters))[
        -1
    ]


def test_a_slow_job_has_the_models_numbers_and_its_host(kafka, run):
    alert = newest(kafka, kind="job_slow", source="ap1")
    explanation = json.loads(run("explain", alert.id[:8].upper(), "--json").stdout)
    (job,) = explanation["jobs"]
    events = [step["event"] for step in job["steps"]]
    assert (events[0], events.count("started")) == ("submitted", 1)
    text = run("explain", alert.id).stdout
    names = [name.replace("_", " ") for name, value in alert.evidence.items() if value]
    assert names
    for part in (alert.kind, alert.summary, alert.advice, job["hosts"][0], *names):
        assert part in text


def test_a_retried_node_shows_each_attempt_and_related_alerts(kafka):
    explanation = explain(Settings(kafka=kafka), newest(kafka, kind="job_retrying").id)
    assert len({step.job for step in explanation.jobs[0].steps if step.event == "failed"}) >= 3
    assert "job_failed" in {each.alert.kind for each in explanation.related}


def test_all_jobs_behind_a_count(kafka, run):
    alert = newest(kafka, kind="job_failed", owner="bob")
    assert (alert.count, len(alert.jobs)) == (50, 20)
    text = run("explain", alert.id).stdout
    assert f"and 45 more: condorwatch explain {alert.id} --jobs" in text
    assert f"--jobs --brokers {kafka.brokers} --prefix {kafka.prefix}" in text
    assert "exit code 3; oops \\x1b[2J" in text
    listed = run("explain", alert.id, "--jobs").stdout.splitlines()
    assert listed == [f"9.{number} -" for number in range(50)]


def test_ids_that_fit_none_or_several(kafka, run):
    for alert_id, words in (("nonsense", "There is no alert"), ("", "give more")):
        result = run("explain", alert_id)
        assert (result.exit_code, words in result.stderr) == (2, True)


def test_it_looks_as_far_back_as_the_timeline_goes(kafka, prefix):
    kafka, now = replace(kafka, prefix=prefix), time.time()
    cause = make_alert("cause", age=20 * DAY)
    alert = make_alert(age=3 * DAY, evidence={"caused_by": [cause.id]})
    for record in (cause, alert):
        publish(kafka, record, sent=record.time.timestamp())
    publish(kafka, latest := revise(alert, count=2))
    settings = Settings(kafka=kafka)
    assert explain(settings, alert.id).jobs[0].steps == []

    ensure_topics(kafka, topic := Topics(prefix).transitions)
    with clients.producer(kafka) as producer:
        for days, event in ((30, "submitted"), (3, "held")):
            step = Transition(now - days * DAY, event, job="7.0", workflow=alert.workflow.id)
            value = encode_batch("ap1", [step])
            producer.send(topic, value, b"ap1", timestamp_ms=int(step.time * 1000)).get(60)
    explanation = explain(settings, alert.id)
    assert explanation.records == [alert, latest]
    assert [step.event for step in explanation.jobs[0].steps] == ["submitted", "held"]
    assert [(each.relation, each.alert) for each in explanation.related] == [("cause", cause)]


def test_a_site_incident_and_its_members_name_each_other():
    member = make_alert(jobs=[])
    incident = make_alert("site", source="site", workflow=None, evidence={"alerts": [member.id]})
    for alert, relation in ((member, "incident"), (incident, "member")):
        (related,) = assemble(
            alert.id, [member, incident, make_alert("stranger", jobs=[])], []
        ).related
        assert related.relation == relation


def test_a_timeline_has_each_event_once_and_only_its_own_node():
    alert = make_alert(jobs=[JobRef("7.0", "a")])

    def step(time, event, role="nodes", job="7.0", workflow=alert.workflow.id):
        return Transition(time, event, role=role, job=job, node="a", workflow=workflow)

    first_attempt = [step(1, "submitted", job="6.0"), step(2, "failed", job="6.0")]
    copies = [step(3, "submitted", role) for role in ("job", "nodes", "nodes")]
    noise = [step(5, "submitted", "dagman"), step(6, "failed", job="8.0", workflow="another")]
    (line,) = assemble(alert.id, [alert, alert], [*first_attempt, *copies, *noise]).jobs
    assert [(each.job, each.event) for each in line.steps] == [
        ("6.0", "submitted"),
        ("6.0", "failed"),
        ("7.0", "submitted"),
    ]
    (line,) = assemble(alert.id, [alert], [step(n, "evicted") for n in range(1000)]).jobs
    assert (line.omitted, line.steps[-1].time.timestamp()) == (1000 - MAX_STEPS, 999)
    with pytest.raises(InputError):
        assemble("other", [alert], [])
