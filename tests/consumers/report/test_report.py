import csv
import io
import json
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from condorwatch.cli.main import main
from condorwatch.consumers.report import summing
from condorwatch.consumers.report.summing import report_of
from condorwatch.consumers.report.wording import overview, summary
from condorwatch.models.state.shares import summed
from condorwatch.schema.totals import Breakdown, Share, Totals
from tests.support.browser import chromium, watched_page
from tests.support.run_rows import publish_runs, run_row
from tests.support.runs import RUNS

NOW = datetime.now(UTC).replace(microsecond=0)
DAY, WEEK = timedelta(days=1), timedelta(days=7)
ODD = "=<script>alert(1)</script>\x1b[2J"


def failing(name, days_ago, cause, hours, owner="alice", host="wn1", **more):
    """A run with one good hour on an unlisted host, and one failed attempt."""
    lost = {"failed": 1, "slot_hours": hours, "slot_hours_lost": hours, "example": "7.0"}
    good = Share(succeeded=1, slot_hours=1.0, **more)
    by = Breakdown(
        type=[summed(Share(name="align", **lost), [good])],
        cause=[Share(name=cause, **lost)],
        host=[Share(name=host, **lost), good],
    )
    totals = summed(Totals(), by.type)
    return run_row(name, NOW - days_ago * DAY, owner, state="failed", totals=totals, by=by)


WASTE = {"memory_gb_hours_requested": 64.0, "memory_gb_hours_used": 2.0}
ROWS = [
    failing("too-old", 15, "signal", 100.0),
    failing("mended", 13, "missing_input", 5.0),
    failing("earlier", 9, "out_of_memory", 2.0),
    failing("small", 5, "out_of_memory", 1.0, host="wn2"),
    failing("large", 3, "out_of_memory", 8.0, host="wn2"),
    failing("wasteful", 1, ODD, 0.5, owner="bob", **WASTE),
]


def lines(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("at_once", [1, 1000])
def test_rows_have_their_totals_change_and_worst_example(monkeypatch, at_once):
    monkeypatch.setattr(summing, "_RUNS_AT_ONCE", at_once)
    report = report_of(ROWS, NOW - WEEK, NOW)
    causes = [
        (
            row.name,
            row.runs,
            row.totals.slot_hours_lost,
            row.change,
            row.example and row.example.run,
        )
        for row in report.by["cause"]
    ]
    assert causes == [
        ("out_of_memory", 2, 9, 7, "large"),
        (ODD, 1, 0.5, 0.5, "wasteful"),
        ("missing_input", 0, 0, -5, None),
    ]
    assert [row.name for row in report.by["host"]] == ["wn2", "wn1", None]
    for dimension in ("owner", "type", "source"):
        assert summed(Totals(), (row.totals for row in report.by[dimension])) == report.whole.totals
    assert sum(row.totals.slot_hours for row in report.by["host"]) == 12.5
    [hosts] = (each for each in overview(report) if each.dimension == "host")
    assert "Lost" not in [each.title for each in hosts.columns(hosts.rows)]
    assert (sum(report.slot_hours), sum(report.slot_hours_lost)) == (12.5, 9.5)
    [requests] = (each for each in overview(report) if each.order == "unused")
    assert [row.name for row in requests.rows] == ["bob"]


def test_a_period_before_that_lacks_records_is_not_taken_for_a_quiet_one():
    assert report_of(ROWS[3:], NOW - WEEK, NOW).whole.before is None
    barely = report_of([failing("first", 7.5, "signal", 1.0), *ROWS[3:]], NOW - WEEK, NOW)
    assert (barely.whole.before, barely.by["cause"][0].change) == (None, 0)
    assert "may mislead" in list(summary(report_of(ROWS[2:], NOW - WEEK, NOW), UTC))[-1]
    assert "may mislead" not in " ".join(summary(report_of(ROWS, NOW - WEEK, NOW), UTC))


def test_from_the_topic_in_each_form(kafka, run, tmp_path):
    publish_runs(kafka, [*ROWS, ROWS[-2]])
    alice, bob = lines(run("report", "--json"))
    assert (alice["name"], alice["runs"], alice["failed"], alice["held"]) == ("alice", 2, 2, 0)
    assert (alice["before"]["slot_hours_lost"], bob["before"]["slot_hours_lost"]) == (7, 0)
    assert alice["example"]["command"].startswith("condorwatch explain large --brokers ")
    assert lines(run("report", "--json", "--sort", "unused", "--limit", 1))[0]["name"] == "bob"
    assert [row["name"] for row in lines(run("report", "--json", "--owner", "bob"))] == ["bob"]
    assert [row["name"] for row in lines(run("report", "--json", "--owner", "Bob"))] == ["bob"]
    assert lines(run("report", "--json", "--source", "ap2")) == []
    day = str((NOW - 3 * DAY).astimezone().date())
    [row] = lines(run("report", "--json", "--since", day, "--until", day))
    assert (row["runs"], row["slot_hours"]) == (1, 9)

    cells = list(csv.DictReader(io.StringIO(run("report", "--by", "cause", "--csv").stdout)))
    assert [row["before_slot_hours_lost"] for row in cells] == ["2.0", "0.0", "5.0"]
    assert cells[1]["cause"] == r"'=<script>alert(1)</script>\x1b[2J"

    text = run("report", "--html", tmp_path / "week.html").stdout
    assert "3 runs (3 failed) took 12.5 slot hours, of which 9.5 (76%) were lost." in text
    assert "\x1b" not in text
    with chromium() as browser, watched_page(browser) as page:
        page.goto((tmp_path / "week.html").as_uri())
        assert page.locator("figure .lines path").count() == 2
        causes = page.locator("section", has_text="What went wrong")
        assert "<script>alert(1)</script>" in causes.inner_text()
        causes.get_by_text("large.sub, 7.0").click()
        assert "condorwatch explain large" in causes.inner_text()


def test_logs_give_the_same_totals_as_the_topic(site):
    def figures(*arguments):
        rows = lines(CliRunner().invoke(main, ["report", "--by", "type", "--json", *arguments]))
        return [[row[name] for name in ("name", *Totals.__struct_fields__)] for row in rows]

    where = ["--brokers", site.brokers, "--prefix", site.prefix, "--source", "ap1"]
    logs = [str(RUNS / "recorded" / name) for name in ("one-slow-job", "hold-release")]
    recorded = figures(*where, "--since", "2020-01-01", "--until", "2090-01-01")
    assert recorded == figures(*logs, "--timezone", "UTC") != []


def test_the_command_of_an_example_explains_it():
    logs = [str(RUNS / "recorded" / "subdag-failure"), "--timezone", "Asia/Tokyo", "--name", "ap 9"]
    [row] = lines(CliRunner().invoke(main, ["report", "--by", "cause", "--json", *logs]))
    assert (row["name"], row["failed"]) == ("exit_code", 1)
    explained = CliRunner().invoke(main, shlex.split(row["example"]["command"])[1:])
    assert explained.exit_code == 0
    assert "qc_006" in explained.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--since", "1h", "--until", "2h"], "--since is later than --until"),
        (["--since", "last week"], "is not a time"),
        (["--json", "--csv"], "either --json or --csv"),
        (["--html", __file__], "which is not a web page"),
        ([], "There is no topic"),
    ],
)
def test_bad_input_is_named(run, arguments, message):
    result = run("report", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_an_owner_is_found_in_logs_in_any_case():
    logs = ["report", "--json", str(RUNS / "recorded" / "hold-release")]
    [row] = lines(CliRunner().invoke(main, logs))
    assert lines(CliRunner().invoke(main, [*logs, "--owner", row["name"].upper()])) == [row]
