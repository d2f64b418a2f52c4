"""Replay, its comparison and its export, beside what a real worker made of the same records."""

import json
from collections import defaultdict
from datetime import timedelta

import pytest
from click.testing import CliRunner
from kafka import TopicPartition
from msgspec.structs import replace

from condorwatch.broker import clients
from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.cli.main import main
from condorwatch.consumers.replay.diff import compare, histories
from condorwatch.schema.alerts import JobRef
from tests.support.alerts import make_alert, revise


@pytest.fixture
def kafka(site):
    return site


def by_source(values):
    found = defaultdict(list)
    for value in values:
        found[json.loads(value)["source"]].append(value)
    found.pop("site", None)
    return found


def stored(kafka, topic=None):
    return by_source(each.value for each in read_topic(kafka, topic or Topics(kafka.prefix).alerts))


def rows(result):
    assert result.exit_code in (0, 1), result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_it_gives_the_live_records_and_leaves_no_trace(kafka, run):
    def traces():
        topics = [name for name in vars(Topics(kafka.prefix)).values() if name in reader.topics()]
        partitions = [TopicPartition(t, n) for t in topics for n in reader.partitions_for_topic(t)]
        groups = [each for each in admin.list_groups() if kafka.prefix in str(each)]
        return reader.end_offsets(partitions), len(groups)

    with clients.consumer(kafka) as reader, clients.admin(kafka) as admin:
        before = traces()
        result = run("replay", "--json")
        assert traces() == before
    live = stored(kafka)
    assert live.keys() == {"ap1", "ap2", "ap4"}
    assert by_source(result.stdout_bytes.splitlines()) == live
    assert "cold" not in result.stderr


def test_filters_choose_among_the_live_records(kafka, run):
    live = [json.loads(value) for value in stored(kafka)["ap1"]]
    assert rows(run("replay", "--json", "--source", "ap1")) == live
    moment = next(each["time"] for each in live if each["kind"] == "job_slow")
    chosen = rows(run("replay", "--json", "--source", "ap1", "--from", moment, "--to", moment))
    assert chosen == [each for each in live if each["time"] == moment]
    assert {each["owner"] for each in rows(run("replay", "--json", "--workflow", "sweep"))} == {
        "bob"
    }
    unknown = run("replay", "--source", "ap9")
    assert (unknown.exit_code, "nothing from the source ap9" in unknown.stderr) == (2, True)


def test_diff_shows_what_other_settings_would_change(run, tmp_path):
    assert "0 appear, 0 vanish, 0 move" in run("replay", "--diff").stdout
    other = tmp_path / "other.toml"
    other.write_text(
        "[detection]\nsensitivity = 0.8\nretry_limit = 1000\n"
        "[[detection.limits]]\nowner = 'bob'\nqueue = 1\n"
    )
    changes = rows(run("replay", "--config", other, "--diff", "--json"))
    seen = {(each["change"], (each["after"] or each["before"])["kind"]) for each in changes}
    assert seen >= {("appear", "job_waiting"), ("vanish", "job_retrying"), ("move", "job_slow")}
    assert not seen & {("appear", "job_slow"), ("vanish", "job_slow")}
    assert rows(run("replay", "--config", other, "--against", "defaults", "--json")) == changes
    assert ("appear", "job_retrying") in {
        (each["change"], (each["after"] or each["before"])["kind"])
        for each in rows(run("replay", "--against", other, "--json"))
    }


def test_alerts_pair_by_their_jobs_or_their_time():
    def alert(name, minute, jobs, **fields):
        time = base.time + timedelta(minutes=minute)
        listed = [JobRef(job, None) for job in jobs]
        return replace(
            base, id=name, started=time, time=time, jobs=listed, count=len(jobs), **fields
        )

    base = make_alert()
    stall = alert("stall", 0, [], kind="workflow_stalled")
    over = revise(stall, status="resolved", time=stall.time + timedelta(minutes=5))
    before = [
        alert("a", 0, ["1.0"]),
        alert("b", 1, ["2.0"]),
        stall,
        over,
        alert("same", 0, ["5.0"]),
    ]
    before.append(alert("second stall", 30, [], kind="workflow_stalled"))
    after = [alert("c", 2, ["2.0"]), alert("d", 3, ["3.0"]), alert("same", 0, ["5.0"])]
    after.append(alert("later stall", 35, [], kind="workflow_stalled"))
    differences, same = compare(histories(before, bool), histories(after, bool))
    assert same == 1
    assert {
        (each.before and each.before.id, each.after and each.after.id) for each in differences
    } == {
        ("a", None),
        ("b", "c"),
        (None, "d"),
        ("stall", None),
        ("second stall", "later stall"),
    }


def test_the_output_topic_must_be_ones_own(kafka, run, prefix):
    assert run("replay", "--output-topic", f"{prefix}.alerts").exit_code == 0
    assert stored(kafka, f"{prefix}.alerts") == stored(kafka)
    ensure_topics(kafka, f"{prefix}.transitions")
    for topic in (*vars(Topics(kafka.prefix)).values(), f"{prefix}.alerts"):
        refused = run("replay", "--output-topic", topic)
        assert (refused.exit_code, "production topic" in refused.stderr) == (2, True)


def test_scan_accepts_an_export(kafka, run, tmp_path):
    file = tmp_path / "report.jsonl"
    assert run("replay", "--export", file).exit_code == 0
    scanned = rows(CliRunner().invoke(main, ["scan", str(file), "--json"]))
    live = [json.loads(value) for values in stored(kafka).values() for value in values]
    assert {each["id"]: each for each in scanned} == {each["id"]: each for each in live}

    batches = rows(run("replay", "--export", "-", "--owner", "bob"))
    assert {t.get("workflow") for b in batches for t in b["transitions"]} == {"sweep-id", None}
    before = file.read_bytes()
    assert run("replay", "--export", file, "--workflow", "misspelt").exit_code == 2
    assert file.read_bytes() == before


def test_it_says_when_retention_made_it_start_cold(kafka, prefix):
    trimmed, topic = replace(kafka, prefix=prefix), Topics(prefix).transitions
    ensure_topics(trimmed, topic)
    with clients.producer(kafka) as producer:
        for record in read_topic(kafka, Topics(kafka.prefix).transitions, key="ap1"):
            partition = producer.send(topic, record.value, record.key).get(60).partition
    with clients.admin(kafka) as admin:
        admin.delete_records({TopicPartition(topic, partition): 1})
    arguments = ["replay", "--diff", "--brokers", kafka.brokers, "--prefix", prefix]
    notes = CliRunner().invoke(main, arguments).stderr
    assert "ap1 started cold" in notes
    assert "compares with the default settings" in notes
