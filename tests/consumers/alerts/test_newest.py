"""`alerts` prints each alert once for people, and every record on request."""

import json
from datetime import timedelta

from tests.support.alerts import make_alert, publish, revise

DAY = 86400


def test_each_alert_comes_once_unless_every_record_is_asked_for(kafka, run):
    growing, over = make_alert("growing"), make_alert("over")
    publish(kafka, growing, over, revise(growing, summary="worse"), revise(over, status="resolved"))
    text = run("alerts").stdout
    assert (text.count(growing.id), text.count(over.id)) == (1, 1)
    assert text.index("RESOLVED  problem over") < text.index("WARNING   worse")
    assert "1 open problem" in text
    assert run("alerts", "--all").stdout.count(growing.id) == 2
    assert len(run("alerts", "--json").stdout.splitlines()) == 4


def test_until_includes_its_day_and_does_not_show_an_ended_alert_as_open(kafka, run):
    old, new = make_alert("old", age=3 * DAY), make_alert("new")
    publish(kafka, old, new, revise(old, status="resolved", time=old.time + timedelta(days=2)))
    day = old.time.astimezone().date()
    text = run("alerts", "--since", day, "--until", day).stdout
    assert "RESOLVED  problem old" in text and "problem new" not in text
    (line,) = run("alerts", "--until", day, "--json").stdout.splitlines()
    assert json.loads(line)["revision"] == 1
    assert run("alerts", "--until", day, "--group", "g").exit_code == 2


def test_an_acknowledged_alert_stays_apart(kafka, run):
    publish(kafka, known := make_alert("known"), other := make_alert("other"))
    run("ack", known.id, "--note", "disk ordered")
    for options in ([], ["--all"]):
        text = run("alerts", *options).stdout
        assert "Known: known.dag: problem known" in text and text.count("WARNING") == 1
    rows = map(json.loads, run("alerts", "--json").stdout.splitlines())
    assert [row["id"] for row in rows if "acknowledgement" not in row] == [other.id]
    text = run("explain", known.id).stdout
    assert text.startswith("KNOWN ") and "disk ordered" in text
