"""`condorwatch runs`, on real Kafka."""

import json
from datetime import UTC, datetime, timedelta

import msgspec

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.cli.output.run_rows import finish_from_now
from condorwatch.schema.forecast import Finish
from condorwatch.schema.runs import row_of
from tests.support.run_rows import publish_runs, run_row
from tests.support.views import make_workflow

NOON = (datetime.now() - timedelta(days=40)).replace(hour=12, microsecond=0).astimezone(UTC)
DAY = NOON.astimezone().date()


def publish_workflows(kafka, *workflows):
    ensure_topics(kafka, topic := Topics(kafka.prefix).workflows)
    with clients.producer(kafka) as producer:
        for each in workflows:
            producer.send(topic, msgspec.json.encode(each), each.id.encode()).get(60)


def names(result):
    return [json.loads(line)["workflow"]["name"] for line in result.stdout.splitlines()]


def test_filters_choose_the_runs_that_were_going_on_a_day(kafka, run):
    day = timedelta(days=1)
    rows = [
        run_row("before", NOON - day),
        run_row("within", NOON, state="failed", clusters=[(5, 9)]),
        run_row("of-bob", NOON, owner="bob", source="ap2"),
        run_row("across", NOON + day, started=NOON - day),
        run_row("after", NOON + day),
    ]
    publish_runs(kafka, rows)
    publish_workflows(kafka, make_workflow("live"))
    for options, expected in (
        (["--owner", "Alice", "--since", DAY, "--until", DAY], ["within.sub", "across.sub"]),
        (["--since", "1h"], ["live.dag"]),
        (["--state", "failed", "--state", "running"], ["live.dag", "within.sub"]),
        (["--source", "ap2"], ["of-bob.sub"]),
        (["--workflow", "7.3"], ["within.sub"]),
    ):
        assert names(run("runs", "--json", *options)) == expected, options
    assert "later than --until" in run("runs", "--since", "1h", "--until", "2h").stderr


def test_a_run_is_listed_once_and_as_running_if_it_went_on(kafka, run):
    ended, resumed = make_workflow("ended", state="succeeded"), make_workflow("resumed")
    paused = msgspec.structs.replace(row_of(resumed), state="failed", time=resumed.started)
    publish_workflows(kafka, ended, resumed)
    assert sorted(names(run("runs", "--json"))) == ["ended.dag", "resumed.dag"]
    publish_runs(kafka, [paused, row_of(ended)])
    printed = list(map(json.loads, run("runs", "--json").stdout.splitlines()))
    assert printed == [json.loads(msgspec.json.encode(row_of(each))) for each in (resumed, ended)]


def test_a_forecast_that_is_past_is_not_shown():
    minute = timedelta(minutes=1)
    finish = Finish(NOON + 20 * minute, NOON + 10 * minute, NOON + 30 * minute)
    assert finish_from_now(run_row("a", NOON, state="running", finish=finish), UTC) == "running"


def test_the_table_says_what_it_leaves_out_and_keeps_names_as_text(kafka, run):
    assert run("runs").exit_code == 2
    publish_runs(kafka, [run_row(f"\x1b{n}", NOON + timedelta(minutes=n)) for n in range(51)])
    text = run("runs", "--until", DAY).stdout
    assert "50 of 51 runs; --all" in text and "\\x1b50.sub" in text and "\\x1b0.sub" not in text
