"""Finding logs, dating them and merging them."""

import gzip
import os
import random
from collections import Counter

import pytest

from condorwatch.errors import InputError
from condorwatch.producers.collector import Collector
from condorwatch.producers.tail import log_file, merge, unlikely_files
from condorwatch.producers.tail.log_file import LogFile
from condorwatch.schema.transitions import decode_batch, encode_batch
from tests.support.log_writing import (
    SETTINGS,
    START,
    YEARLESS,
    dagman_out,
    event,
    life,
    offsets_of,
    scan,
    told,
    write,
)
from tests.support.runs import RUNS


def test_logs_are_known_by_content_at_any_depth(tmp_path):
    write(tmp_path, {"a/b/c/notes.txt": life("1.0", 0), "x.log": "no events\n", "e.log": ""})
    write(tmp_path, {"junk.log": "junk\n" * 4000 + life("3.0", 20)})
    (tmp_path / "old.log.1.gz").write_bytes(gzip.compress(life("2.0", 10).encode()))
    (tmp_path / "again.log").symlink_to(tmp_path / "a/b/c/notes.txt")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.log")
    found = scan(tmp_path)
    assert [t.job for t in found if t.event == "succeeded"] == ["1.0", "2.0", "3.0"]
    assert [t.detail["problem"] for t in found if t.event == "fault"] == ["damaged"]


def test_an_archive_that_is_cut_short_gives_what_it_has(tmp_path):
    packed = gzip.compress("".join(life(f"{n}.0", n * 3) for n in range(1, 3000)).encode())
    (tmp_path / "old.log.gz").write_bytes(packed[: len(packed) // 2])
    found = scan(tmp_path)
    assert 1000 < sum(each.event == "succeeded" for each in found) < 2000
    assert "unreadable" in [each.detail["problem"] for each in found if each.event == "fault"]


def test_bad_paths_are_refused_in_a_sentence(tmp_path):
    with pytest.raises(InputError, match="nowhere: No such file"):
        scan(tmp_path / "nowhere")
    write(tmp_path, {"x.log": "no events\n"})
    for path in (tmp_path, tmp_path / "x.log"):
        with pytest.raises(InputError, match="no HTCondor or DAGMan logs"):
            scan(path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Not a regular file"):
        scan(tmp_path / "pipe")


def test_a_name_need_not_be_text(tmp_path):
    write(
        tmp_path,
        {
            "caf\udce9/w\udcff.dag.nodes.log": life("1.0", 0, "a"),
            "caf\udce9/j\udcff": life("2.0", 0) + "x",
        },
    )
    found = scan(tmp_path)
    assert decode_batch(encode_batch("s", found)).transitions == found


def test_a_named_dag_brings_its_logs_and_its_sub_dags(tmp_path):
    write(tmp_path, {
        "top.dag": "SUBDAG EXTERNAL in inner.dag DIR sub\n",
        "top.dag.nodes.log": life("2.0", 0, "in"),
        "sub/inner.dag": "JOB a a.sub\nSUBDAG EXTERNAL back top.dag DIR ..\n",
        "sub/a.sub": "executable = a\nlog = own.log\nqueue\n",
        "sub/inner.dag.nodes.log": life("3.0", 1, "a"),
        "sub/own.log": life("3.0", 1, "a"),
        "other.log": life("9.0", 0),
    })  # fmt: skip
    submits = [(t.job, t.role) for t in scan(tmp_path / "top.dag") if t.event == "submitted"]
    assert submits == [("2.0", "nodes"), ("3.0", "nodes"), ("3.0", "job")]


def test_jobstate_is_read_only_as_a_last_resort(tmp_path):
    write(tmp_path, {"w.dag": "JOB a a.sub\n", "jobstate.log": f"{START} a SUBMIT 5.0 local - 1\n"})
    assert told(scan(tmp_path)) == [("submitted", "5.0")]
    write(tmp_path, {"w.dag.nodes.log": event("submit", "6.0", 0, "a")})
    assert told(scan(tmp_path)) == [("submitted", "6.0")]


def test_the_clock_stands_at_the_newest_stamp_or_where_it_is_told(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0) + event("size", "2.0", 50)})
    assert [(t.event, t.time - START) for t in scan(tmp_path)[-2:]] == [
        ("tick", 50),
        ("closed", 50),
    ]
    early = scan(tmp_path, at=START + 1.5)
    assert told(early) == [("submitted", "1.0"), ("started", "1.0")]
    assert early[-1].time == START + 1.5


def test_a_copied_log_without_years_crosses_new_year(tmp_path):
    path, day = tmp_path / "a.log", 86400
    path.write_text(life("1.0", -9 * day, form=YEARLESS) + life("2.0", 0, form=YEARLESS))
    for copied in (0, 100 * day, 359 * day):  # the last is between the two dates
        os.utime(path, (START + copied + 9,) * 2)
        assert [t.time - START for t in scan(path) if t.event == "submitted"] == [-9 * day, 0]


def test_logs_without_years_take_that_of_their_run(tmp_path):
    then = -1461 * 86400
    write(tmp_path, {
        "w.dag.dagman.out": dagman_out("2.0", then, "a"),
        "w.dag.nodes.log": life("2.0", then, "a", form=YEARLESS),
        "logs/a.log": life("2.0", then + 9e5, "a", form=YEARLESS),
    })  # fmt: skip
    assert [t.time - START - then for t in scan(tmp_path) if t.event == "submitted"] == [0, 0, 9e5]


def test_stamps_from_the_future_are_reported_and_move_no_clock(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0) + life("2.0", 70 * 365 * 86400) + life("3.0", 9)})
    found = scan(tmp_path)
    assert max(each.time for each in found) == START + 11
    assert [t.detail["problem"] for t in found if t.event == "fault"] == ["future_stamps"]


@pytest.mark.parametrize("seed", range(5))
def test_the_merge_is_by_time_and_keeps_each_order(tmp_path, monkeypatch, seed):
    chance, expected = random.Random(seed), []
    for number in range(1, 13):
        at = key = chance.randrange(100)
        events = []
        for proc in range(chance.randrange(1, 200)):
            key = max(key, at)
            events.append(event("run", f"{number}.{proc}", at))
            expected.append((key, number, proc))
            at += chance.choice([0, 0, 0, 1, 2, -1])
        write(tmp_path, {f"{number:02}.log": "".join(events)})
    monkeypatch.setattr(merge, "_MOST_READ", chance.choice([50, 700, 10**6]))
    monkeypatch.setattr(merge, "_ROUND", chance.choice([5, 1000]))
    assert told(scan(tmp_path)) == [("started", f"{n}.{proc}") for _, n, proc in sorted(expected)]


@pytest.mark.parametrize(
    "run", ["recorded/subdag-failure", "recorded/rescue-rerun", "recorded/cluster-three-fail"]
)
def test_a_restart_at_any_point_gives_the_rest_unchanged(run):
    def content(transitions):
        return [each for each in transitions if each.log and each.role != "queue"]

    whole = content(scan(RUNS / run))
    for point in range(1, len(whole), len(whole) // 7):
        assert content(scan(RUNS / run, offsets=offsets_of(whole[:point]))) == whole[point:]


def test_logs_with_the_names_of_outputs_are_found_among_many_outputs(tmp_path):
    write(tmp_path, {f"job_{n}.out": "done\n" for n in range(300)})
    write(tmp_path, {"condor.out": life("1.0", 0), "other/job.log": life("2.0", 0)})
    write(tmp_path, {"another/job.out": life("3.0", 0)})
    write(tmp_path, {f"fit_{n}.out": life(f"4.{n}", 0) for n in range(150)})
    write(tmp_path, {f"fit_{n}.log": "done\n" for n in range(150)})
    assert sum(t.event == "succeeded" for t in scan(tmp_path)) == 153


def test_few_of_the_outputs_of_many_jobs_are_opened(tmp_path, monkeypatch):
    names = [a + b for a in "abcdefghijklmno" for b in "abcdefghij"]
    write(tmp_path, {f"log/{name}.log": life(f"1.{n}", 0) for n, name in enumerate(names)})
    write(tmp_path, {f"out/{name}.out": "done\n" for name in names})
    write(tmp_path, {f"part_{n}.csv": "1,2\n" for n in range(400)})
    opened, identify = [], LogFile.identify
    monkeypatch.setattr(
        LogFile, "identify", lambda path, *rest: opened.append(path[-4:]) or identify(path, *rest)
    )
    scan(tmp_path)
    assert Counter(opened) == {".log": 150}


@pytest.mark.parametrize("packed", [False, True])
def test_one_log_is_found_in_a_long_series_of_other_files(tmp_path, packed):
    write(tmp_path, {f"part_{n}.txt": "1,2\n" for n in range(400)})
    log = life("1.0", 0).encode()
    (tmp_path / "part_123.txt").write_bytes(gzip.compress(log) if packed else log)
    assert ("succeeded", "1.0") in told(scan(tmp_path))


@pytest.mark.parametrize("named", ["part_$(Process).txt", "$(name)\nname = part_123.txt"])
def test_an_overwritten_log_is_reported_among_many_other_files(tmp_path, named):
    write(tmp_path, {f"data_{n}.txt": "1,2\n" for n in range(400)})
    write(tmp_path, {"a.sub": f"log = {named}\nqueue\n", "part_123.txt": "done\n"})
    write(tmp_path, {"other.log": life("1.0", 0)})
    [fault] = [each for each in scan(tmp_path) if each.event == "fault"]
    assert "part_123.txt" in str(fault)


def test_a_log_with_the_name_of_an_output_is_read_if_a_submit_file_names_it(tmp_path):
    write(tmp_path, {f"part_{n}.txt": "1,2\n" for n in range(400)})
    write(tmp_path, {"a.log": life("1.0", 0), "a.out": life("2.0", 9)})
    write(tmp_path, {"a.sub": "log = a.out\nqueue\n"})
    assert ("succeeded", "2.0") in told(scan(tmp_path))


def test_the_outputs_that_a_submit_file_names_are_not_searched_for_logs(tmp_path, monkeypatch):
    write(tmp_path, {f"out/fit_7_{n}.txt": "done\n" for n in range(320)})
    write(tmp_path, {"a.sub": "output = out/fit_$(Cluster)_$(Process).txt\nlog = a.log\nqueue\n"})
    write(tmp_path, {"a.log": life("7.0", 0), "out/other_7_1.txt": life("8.0", 0)})
    read, beginnings = [], unlikely_files.beginnings
    monkeypatch.setattr(
        unlikely_files, "beginnings", lambda *given: read.extend(given[2]) or beginnings(*given)
    )
    assert ("succeeded", "8.0") in told(scan(tmp_path))
    assert sorted(read) == ["a.sub", "other_7_1.txt"]


def test_a_restart_lists_a_directory_once_for_the_rotations_of_all_its_logs(tmp_path, monkeypatch):
    write(tmp_path, {f"{n}.log": life(f"{n}.0", n) for n in range(1, 30)})
    listed, list_as = [], log_file.list_as
    monkeypatch.setattr(log_file, "list_as", lambda *given: listed.append(given) or list_as(*given))
    Collector(sorted(tmp_path.iterdir()), SETTINGS, offsets={"earlier": 1})
    assert listed == [(str(tmp_path), None)]


def test_a_small_log_that_grew_after_it_was_found_is_read_whole(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0)})
    collector = Collector([tmp_path], SETTINGS)
    write(tmp_path, {"a.log": life("1.0", 0) + life("2.0", 9)})
    assert ("succeeded", "2.0") in told([each for part in collector.read_all() for each in part])
