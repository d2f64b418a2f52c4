"""Logs that change while they are being read."""

import os
import resource
import threading
import time

import pytest

from condorwatch.producers.collector import Collector
from condorwatch.producers.tail import follower, log_file, log_stream, merge, open_logs
from tests.support.log_writing import (
    SETTINGS,
    START,
    append,
    event,
    global_header,
    life,
    offsets_of,
    scan,
    told,
    workflows,
    write,
)


class Watch:
    def __init__(self, *paths, **options):
        self.collector = Collector(paths, SETTINGS, **options)
        self.seen = []

    def until(self, wanted):
        """What comes until `wanted` holds of it."""
        found, deadline = [], time.monotonic() + 30
        while True:
            found += [each for part in self.collector.poll() for each in part]
            if wanted(found):
                self.seen += found
                return found
            assert time.monotonic() < deadline, found
            time.sleep(0.01)

    def until_end_of(self, job):
        return self.until(lambda found: ("succeeded", job) in told(found))

    def until_event(self, name):
        return [t for t in self.until(lambda f: any(t.event == name for t in f)) if t.event == name]


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(follower, "_TICK_EVERY_S", 0)
    monkeypatch.setattr(follower, "_HUNG_S", 0)
    monkeypatch.setattr(open_logs, "_SUCCESSOR_S", 0)


def whole(*jobs):
    return [(name, job) for job in jobs for name in ("submitted", "started", "succeeded")]


def test_a_log_that_grows_in_odd_pieces_gives_what_a_scan_does(tmp_path):
    log, text = tmp_path / "a.log", life("1.0", 0) + life("1.1", 5)
    log.touch()
    watch = Watch(log)
    for start in range(0, len(text), 23):
        append(log, text[start : start + 23])
        watch.until(lambda found: True)
    watch.until(lambda found: len(told(watch.seen + found)) == 6)
    assert [each for each in watch.seen if each.log] == [each for each in scan(log) if each.log]


def test_ticks_follow_the_wall_clock_and_come_after_the_backlog(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0)})
    found = Watch(tmp_path).until(lambda found: found and found[-1].event == "tick")
    assert told(found) == whole("1.0")
    assert time.time() - 30 < found[-1].time < time.time()


def test_logs_appear_in_new_folders_and_beside_a_dag(tmp_path):
    write(tmp_path, {"one/a.log": life("1.0", 0), "two/w.dag": "JOB a a.sub\n"})
    watch = Watch(tmp_path / "one", tmp_path / "two/w.dag")
    watch.until_end_of("1.0")
    write(tmp_path, {"one/new/deep/b": life("2.0", 5)})
    assert told(watch.until_end_of("2.0")) == whole("2.0")
    write(tmp_path, {"two/w.dag.nodes.log": life("3.0", 9, "a")})
    assert told(watch.until_end_of("3.0")) == whole("3.0")


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("how", ["truncated", "replaced", "cut"])
def test_a_new_log_at_the_same_path_is_read_whole(tmp_path, how, named):
    log = tmp_path / "w.dag.nodes.log"
    log.write_text(life("1.0", 0, "a"))
    watch = Watch(log if named else tmp_path)
    before = watch.until_end_of("1.0")
    if how == "replaced":
        log.unlink()
    start = event("submit", "1.0", 0, "a") if how == "cut" else ""
    log.write_text(start + life("2.0", 5, "a") + life("3.0", 9, "b"))
    after = watch.until_end_of("3.0")
    assert told(after)[-6:] == whole("2.0", "3.0")
    kept = watch.collector.live_logs()
    assert kept >= set(offsets_of(after))
    assert kept.isdisjoint(offsets_of(before))
    assert workflows(after).keys() <= workflows(before).keys()


def test_a_log_cut_short_while_we_were_away_is_not_skipped(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0) + life("2.0", 5) + life("3.0", 9)})
    offsets = offsets_of(scan(tmp_path))
    write(tmp_path, {"a.log": life("1.0", 0) + life("4.0", 20)})
    again = scan(tmp_path, offsets=offsets)
    assert told(again) == whole("1.0", "4.0")
    assert told(scan(tmp_path, offsets=offsets | offsets_of(again))) == []


def rotate(log, sequence, text):
    with log.open("r+") as file:
        file.write(global_header(sequence - 1, size=log.stat().st_size))
    log.rename(f"{log}.old")
    log.write_text(global_header(sequence) + text)


@pytest.mark.parametrize("named", [True, False])
def test_rotation_loses_nothing_until_a_file_goes_unread(tmp_path, named):
    log = tmp_path / "EventLog"
    log.write_text(global_header(1) + life("1.0", 0))
    watch = Watch(log if named else tmp_path)
    watch.until_end_of("1.0")
    append(log, event("submit", "2.0", 5, "a"))
    rotate(log, 2, event("run", "2.0", 6) + event("end", "2.0", 7))
    found = watch.until_end_of("2.0")
    assert told(found) == whole("2.0")
    assert len({(each.workflow, each.node) for each in found if each.job}) == 1
    append(log, life("3.0", 10))
    rotate(log, 3, life("4.0", 20))
    rotate(log, 4, life("5.0", 30))
    found = watch.until_end_of("5.0")
    assert told(found) == [*whole("4.0", "5.0"), ("fault", None)]
    assert [t.detail["problem"] for t in found if t.detail] == ["missed_rotation"]


def test_rotation_while_we_were_away(tmp_path):
    log = tmp_path / "EventLog"
    log.write_text(global_header(1) + life("1.0", 0))
    offsets = offsets_of(scan(log))
    append(log, life("2.0", 5))
    rotate(log, 2, life("3.0", 10))
    assert told(scan(log, offsets=offsets)) == whole("2.0", "3.0")
    rotate(log, 3, life("4.0", 20))
    assert told(scan(log, offsets=offsets)) == [*whole("3.0", "4.0"), ("fault", None)]


def test_a_deleted_log_is_a_fault_only_while_jobs_are_live(tmp_path):
    write(tmp_path, {"done.log": life("1.0", 0), "live.log": event("submit", "2.0", 0)})
    watch = Watch(tmp_path)
    [live] = [each.workflow for each in watch.until_end_of("1.0") if each.job == "2.0"]
    for name in ("done.log", "live.log"):
        (tmp_path / name).unlink()
    [fault] = watch.until_event("fault")
    assert fault.detail["subject"] == str(tmp_path / "live.log")
    assert watch.until_event("tick")[0].behind == (live,)
    assert watch.collector.live_logs().isdisjoint(offsets_of(watch.seen))
    write(tmp_path, {"live.log": event("end", "2.0", 9)})
    watch.until_event("fault_cleared")
    assert [each.workflow for each in watch.seen if each.event == "succeeded"][-1] == live


@pytest.mark.parametrize("problem", ["hung", "unreadable"])
def test_a_log_that_cannot_be_read_delays_no_other(tmp_path, monkeypatch, problem):
    write(tmp_path, {"bad.log": event("submit", "1.0", 0), "good.log": life("2.0", 0)})
    watch, fixed, open_as = Watch(tmp_path), threading.Event(), log_file.OpenFile
    [bad] = [each.workflow for each in watch.until_end_of("2.0") if each.job == "1.0"]

    def failing(path, uid):
        if path.endswith("bad.log") and not fixed.wait(60 if problem == "hung" else 0):
            raise OSError(116, "Stale file handle")
        return open_as(path, uid)

    monkeypatch.setattr(log_file, "OpenFile", failing)
    append(tmp_path / "bad.log", event("end", "1.0", 5))
    assert [each.detail["problem"] for each in watch.until_event("fault")] == [problem]
    append(tmp_path / "good.log", life("3.0", 9))
    found = watch.until_end_of("3.0")
    assert (told(found), found[-1].behind) == (whole("3.0"), (bad,))
    fixed.set()
    found = watch.until(lambda found: len(told(found)) == 2)
    assert sorted(told(found), key=str) == [("fault_cleared", None), ("succeeded", "1.0")]
    assert found[-1].behind == ()


def test_a_backlog_that_is_found_late_is_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "_BACKLOG_SIZE", 1000)
    monkeypatch.setattr(follower, "_TURN_SHARE", 0)
    monkeypatch.setattr(merge, "_MOST_READ", 1000)
    write(tmp_path, {"a.log": life("1.0", 0)})
    watch = Watch(tmp_path)
    watch.until_end_of("1.0")
    write(tmp_path, {"w.dag.nodes.log": "".join(life(f"{n}.0", n * 3, "a") for n in range(2, 40))})
    late = watch.until_end_of("2.0")
    assert late[-1].behind == tuple(workflows(late))
    append(tmp_path / "a.log", life("99.0", 200))
    assert ("succeeded", "39.0") not in told(watch.until_end_of("99.0"))
    watch.until_end_of("39.0")
    watch.until(lambda found: any(each.event == "tick" and not each.behind for each in found))


def test_a_poll_passes_on_only_one_turn_of_a_backlog(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "_BACKLOG_SIZE", 1000)
    monkeypatch.setattr(follower, "_BACKLOG_RATE", 30 / SETTINGS.ship.poll_interval)
    monkeypatch.setattr(follower, "_TURN_SHARE", 1000)
    monkeypatch.setattr(merge, "_MOST_READ", 1000)
    write(tmp_path, {"a.log": life("1.0", 0)})
    watch = Watch(tmp_path)
    watch.until_end_of("1.0")
    append(tmp_path / "a.log", "".join(life(f"1.{n}", n * 3) for n in range(1, 101)))
    polls = [told(watch.until(bool)) for _ in range(20)]
    assert 25 <= max(map(len, polls)) <= 60
    assert [each for poll in polls for each in poll] == told(scan(tmp_path))[3:]


def test_more_logs_than_descriptors(tmp_path):
    write(tmp_path, {f"{n}.log": event("submit", f"{n}.0", 0) for n in range(1, 601)})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, limits[1]))
    try:
        watch = Watch(tmp_path)
        watch.until(lambda found: len(told(found)) == 600)
        append(tmp_path / "577.log", event("end", "577.0", 5))
        assert told(watch.until_end_of("577.0")) == [("succeeded", "577.0")]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_log_that_was_away_for_a_while_is_not_read_twice(tmp_path):
    write(tmp_path, {"run/a.log": life("1.0", 0) + event("submit", "2.0", 5)})
    watch = Watch(tmp_path / "run/a.log")
    watch.until_end_of("1.0")
    (tmp_path / "run").rename(tmp_path / "away")
    watch.until_event("fault")
    append(tmp_path / "away/a.log", event("end", "2.0", 9))
    (tmp_path / "away").rename(tmp_path / "run")
    assert told(watch.until_end_of("2.0")) == [("succeeded", "2.0"), ("fault_cleared", None)]


@pytest.mark.parametrize(("log", "node"), [("a.log", None), ("w.dag.nodes.log", "a")])
def test_many_logs_still_gets_its_diagnoses(tmp_path, monkeypatch, log, node):
    monkeypatch.setattr(follower, "_MANY_LOGS", 0)
    write(tmp_path, {
        log: event("submit", "1.0", 0, node), "w.dag": "JOB a a.sub\n",
        "a.sub": "executable = a\nlog = a.log\nerror = oops.txt\nqueue\n",
        "oops.txt": "cp: error writing 'x': No space left on device\n",
    })  # fmt: skip
    watch = Watch(tmp_path)
    watch.until_event("submitted")
    append(tmp_path / log, event("fail", "1.0", time.time() - START))
    assert watch.until_event("failed")[0].diagnosis.cause == "out_of_space"


def test_a_terabyte_of_nothing_delays_no_other_log(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "_TURN_SHARE", 0)
    monkeypatch.setattr(log_stream, "MAX_BYTES_WITHOUT_EVENT", 2**23)
    write(tmp_path, {"bad.log": event("submit", "1.0", 0), "good.log": life("2.0", 0)})
    watch = Watch(tmp_path)
    [bad] = [each.workflow for each in watch.until_end_of("2.0") if each.job == "1.0"]
    os.truncate(tmp_path / "bad.log", 2**40)
    append(tmp_path / "good.log", life("3.0", 9))
    assert watch.until_end_of("3.0")[-1].behind == (bad,)
    watch.until(lambda found: any("given up" in (each.reason or "") for each in found))
    write(tmp_path, {"bad.log": life("4.0", 20)})
    watch.until_end_of("4.0")


def test_one_of_many_empty_files_with_other_names_becomes_a_log(tmp_path):
    write(tmp_path, {f"job_{n}.txt": "" for n in range(300)} | {"first.log": life("1.0", 0)})
    watch = Watch(tmp_path)
    watch.until_end_of("1.0")
    append(tmp_path / "job_7.txt", life("2.0", 10))
    assert ("submitted", "2.0") in told(watch.until_end_of("2.0"))
