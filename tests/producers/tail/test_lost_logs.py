"""Logs that are deleted or truncated before their jobs' ends have been read."""

import getpass
import gzip
import shutil

import pytest

from condorwatch.models.engine import Engine
from condorwatch.producers.collector import Collector
from condorwatch.producers.tail import open_logs
from tests.producers.shipper.test_ship import Site
from tests.producers.tail.test_following import Watch
from tests.support.log_writing import SETTINGS, append, event, life, offsets_of, scan, write

UNFINISHED = event("submit", "1.0", 0) + event("run", "1.0", 1)
LOSSES = {
    "deleted": lambda log: log.unlink(),
    "emptied": lambda log: log.write_text(""),
    "replaced": lambda log: log.write_text(life("5.0", 20)),
    "cut": lambda log: log.write_text(event("submit", "1.0", 0)),
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(open_logs, "_SUCCESSOR_S", 0.2)


def faults(transitions):
    found = [each.detail for each in transitions if each.event == "fault"]
    return [(each["problem"], each["subject"], each.get("owner")) for each in found]


def saved_state(folder):
    collector = Collector([folder], SETTINGS)
    offsets = offsets_of([each for part in collector.read_all() for each in part])
    return {"offsets": offsets, "unfinished": collector.unfinished_logs()}


@pytest.mark.parametrize("how", LOSSES)
def test_a_log_that_is_lost_while_it_is_followed(tmp_path, how):
    write(tmp_path, {"a.log": UNFINISHED})
    watch = Watch(tmp_path)
    watch.until_event("started")
    append(tmp_path / "a.log", event("fail", "1.0", 5))
    LOSSES[how](tmp_path / "a.log")
    lost = [("deleted", str(tmp_path / "a.log"), getpass.getuser())]
    assert faults(watch.until_event("fault")) == lost


def test_a_truncated_log_is_cleared_when_its_jobs_have_ended(tmp_path):
    write(tmp_path, {"a.log": UNFINISHED})
    watch = Watch(tmp_path)
    watch.until_event("started")
    write(tmp_path, {"a.log": life("5.0", 20)})
    watch.until_event("fault")
    assert watch.until_event("tick")[-1].behind == ()
    append(tmp_path / "a.log", event("end", "1.0", 30))
    assert len(watch.until_event("fault_cleared")) == 1


def test_a_log_that_is_deleted_between_being_found_and_being_read(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0, end="fail"), "b.log": life("2.0", 0)})
    collector = Collector([tmp_path], SETTINGS)
    (tmp_path / "a.log").unlink()
    [(problem, subject, _)] = faults([each for part in collector.read_all() for each in part])
    assert (problem, subject) == ("deleted", str(tmp_path / "a.log"))


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("how", LOSSES)
def test_a_log_that_is_lost_while_the_shipper_is_down(tmp_path, how, live):
    write(tmp_path, {"a.log": UNFINISHED, "done.log": life("2.0", 0)})
    state = saved_state(tmp_path)
    LOSSES[how](tmp_path / "a.log")
    (tmp_path / "done.log").unlink()
    found = Watch(tmp_path, **state).until_event("fault") if live else scan(tmp_path, **state)
    assert faults(found) == [("deleted", str(tmp_path / "a.log"), getpass.getuser())]


def test_a_log_that_grew_or_was_put_away_or_is_not_asked_for_is_not_lost(tmp_path):
    names = ["run/grown.log", "run/moved.log", "run/packed.log", "other/a.log"]
    write(tmp_path, {name: event("submit", f"{n}.0", 0) for n, name in enumerate(names, 1)})
    state = saved_state(tmp_path)
    append(tmp_path / "run/grown.log", event("end", "1.0", 5))
    (tmp_path / "run/moved.log").rename(tmp_path / "run/moved.log.1")
    packed = tmp_path / "run/packed.log"
    packed.with_suffix(".log.gz").write_bytes(gzip.compress(packed.read_bytes()))
    packed.unlink()
    shutil.rmtree(tmp_path / "other")
    assert faults(scan(tmp_path / "run", **state)) == []


def test_the_shipper_reports_once_what_was_lost_while_it_was_down(brokers, prefix, tmp_path, spawn):
    site = Site(brokers, prefix, tmp_path, spawn)
    write(tmp_path, {"run/caf\udce9.log": UNFINISHED, "run/done.log": life("2.0", 0)})
    for _ in range(3):
        assert site.ship("--once", path=tmp_path / "run").wait(60) == 0
        (tmp_path / "run/caf\udce9.log").unlink(missing_ok=True)
    assert [problem for problem, _, _ in faults(site.transitions())] == ["deleted"]


def test_a_deleted_run_is_one_warning_with_its_owner(tmp_path):
    count = 1200
    logs = {f"run/{n}.log": event("submit", f"{n}.0", 0) for n in range(1, count + 1)}
    write(tmp_path, logs)
    watch = Watch(tmp_path)
    watch.until_event("tick")
    shutil.rmtree(tmp_path / "run")
    watch.until(lambda found: len(faults(found)) == count)
    records = Engine("ap1", SETTINGS.detection).process(watch.seen)
    alerts = {each.id: each.owner for each in records if each.kind == "source_fault"}
    assert list(alerts.values()) == [getpass.getuser()]
