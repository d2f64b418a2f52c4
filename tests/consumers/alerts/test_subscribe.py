import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import condorwatch
from condorwatch.cli.options import parse_moment
from condorwatch.consumers.alerts import subscribe
from condorwatch.consumers.alerts.filters import AlertDecoder
from condorwatch.errors import InputError, UnreachableError
from condorwatch.schema.alerts import encode_alert
from tests.support.alerts import make_alert, publish, revise
from tests.support.processes import free_port, wait_until
from tests.support.views import COMMAND


def read(kafka, **options):
    return condorwatch.subscribe(kafka.brokers, prefix=kafka.prefix, follow=False, **options)


def rows(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_imports_are_light():
    script = """
import sys, condorwatch
assert not {"kafka", "msgspec"} & set(sys.modules)
condorwatch.subscribe, condorwatch.Alert
assert not {"faust", "river", "htcondor2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_repeats_and_junk_are_dropped_and_the_unknown_is_accepted(kafka, run):
    first = make_alert()
    second = revise(first, count=2)
    third = revise(second, status="resolved")
    novel = json.loads(encode_alert(make_alert("b", kind="gpu_melted"))) | {"flavour": "new"}
    junk = [b"not json", b'{"id": 3}', b"\xff", b"[" * 100_000, None]
    publish(kafka, first, second, third, *junk, first, second, third, json.dumps(novel).encode())

    *known, unknown = read(kafka)
    assert known == [first, second, third]
    assert unknown.kind == "gpu_melted"
    assert rows(run("alerts", "--json"))[3:] == [novel]
    assert rows(run("alerts", "--json", "--open")) == [novel]


def test_repeats_are_remembered_in_bounded_memory():
    decoder = AlertDecoder(remembered=10)
    records = [SimpleNamespace(value=encode_alert(make_alert(n))) for n in range(100)]
    assert all(map(decoder.decode, records))
    assert not any(map(decoder.decode, records[-10:]))
    assert decoder.decode(records[0])


def test_filters(kafka):
    a, b = make_alert("a"), make_alert("b", owner="bob", kind="job_slow", severity="info")
    site = make_alert("c", owner=None, workflow=None, source="ap2", severity="critical")
    publish(kafka, a, b, site)
    assert list(read(kafka, owner="bob")) == [b]
    assert list(read(kafka, owner="bob, alice", kind=["Job_Held", "gpu_melted"])) == [a]
    assert list(read(kafka, workflow=["a.dag", "/home/alice/b/"])) == [a, b]
    assert list(read(kafka, source="ap2")) == list(read(kafka, min_severity="critical")) == [site]


def test_a_restart_misses_nothing_and_remembers_what_it_was_shown(kafka):
    shown, failing, quiet = make_alert("a"), make_alert("b"), make_alert("c", severity="info")
    publish(kafka, shown, quiet, failing)
    options = {"group": kafka.prefix, "min_severity": "warning"}
    with pytest.raises(RuntimeError):
        for alert in read(kafka, **options):
            if alert == failing:
                raise RuntimeError

    downgraded = revise(shown, severity="info")
    resolved = revise(downgraded, status="resolved")
    publish(kafka, shown, downgraded, resolved, revise(quiet, status="resolved"))
    assert list(read(kafka, **options)) == [failing, downgraded, resolved]
    assert list(read(kafka, **options)) == []


def test_a_handler_slower_than_the_session_keeps_its_place(kafka, monkeypatch, caplog):
    monkeypatch.setattr(subscribe, "_SESSION_MS", 6000)  # the least that a broker allows
    alerts = [make_alert("a"), make_alert("b")]
    publish(kafka, *alerts)
    stream = read(kafka, group=kafka.prefix)
    assert next(stream) == alerts[0]
    time.sleep(7)
    assert list(stream) == alerts[1:]
    assert "Could not save" not in caplog.text
    assert list(read(kafka, group=kafka.prefix)) == []


def test_since_goes_by_the_time_of_the_event(kafka, run):
    publish(kafka, make_alert("old", age=86400), sent=time.time() - 86400)
    publish(kafka, make_alert("backfilled", age=86400), make_alert("new", age=60))
    assert [row["summary"] for row in rows(run("alerts", "--json", "--since", "2h"))] == [
        "problem new"
    ]


def test_follow_prints_what_is_open_and_then_each_change(kafka, start):
    over, mild, bad = make_alert("over"), make_alert("mild"), make_alert("bad", severity="critical")
    publish(kafka, over, mild, bad, revise(over, status="resolved"))
    process = start("alerts", "--open", "--follow")
    wait_until(lambda: "problem mild" in process.output)
    publish(kafka, revise(mild, status="resolved", summary="fixed \x1b[2J"))
    wait_until(lambda: "fixed" in process.output)
    assert process.output.index("problem bad") < process.output.index("problem mild")
    assert "problem over" not in process.output
    assert "\x1b" not in process.output


def test_follow_ends_when_its_reader_has_gone(kafka):
    publish(kafka, make_alert())
    options = ["--follow", "--brokers", kafka.brokers, "--prefix", kafka.prefix]
    with subprocess.Popen([*COMMAND, "alerts", *options], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            process.stdout.close()
            assert process.wait(60) == 141
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("text", "seconds"), [("2h", 7200), (" 90 Min ", 5400), ("1.5 days ago", 129600), ("now", 0)]
)
def test_times_as_people_type_them(text, seconds):
    assert abs(datetime.now(UTC) - timedelta(seconds=seconds) - parse_moment(text)).seconds < 60


def test_mistakes_get_a_sentence(kafka, run):
    missing = run("alerts")
    assert (missing.exit_code, "check --prefix" in missing.stderr) == (2, True)
    for text in ("2 months", "soon", "999999999w"):
        assert "is not a time" in run("alerts", "--since", text).stderr
    for kind in ("held", "job-held", "jobs_held"):
        assert "the nearest is job_held" in run("alerts", "--kind", kind).stderr
    with pytest.raises(InputError, match="min_severity"):
        read(kafka, min_severity="serious")
    with pytest.raises(UnreachableError):
        next(condorwatch.subscribe(f"127.0.0.1:{free_port()}"))
