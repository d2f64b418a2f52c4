"""Logs that are compressed, are no logs, lie among very many files, or are on a hung mount."""

import bz2
import gzip
import lzma
import os
import threading
from concurrent.futures import Future

import pytest
import zstandard
from click.testing import CliRunner

from condorwatch.cli.commands.scan import command as scan_command
from condorwatch.errors import InputError
from condorwatch.producers.collector import Collector
from condorwatch.producers.tail import hang_timeout, log_file, watched_path
from tests.producers.tail.test_following import Watch
from tests.support.log_writing import SETTINGS, append, event, life, scan, told, write

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}
SUBMIT = "executable = a\nlog = {}\nqueue\n"


def faults(transitions):
    found = [each.detail for each in transitions if each.event == "fault"]
    return [(each["problem"], os.path.basename(each["subject"])) for each in found]


@pytest.mark.parametrize("name", ["bad.log.{}", "bad.log.1.{}", "bad"])
@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_log_beside_a_good_one_is_read(tmp_path, suffix, name):
    write(tmp_path, {"good.log": life("1.0", 0)})
    packed = PACKERS[suffix](life("2.0", 5, end="fail").encode())
    (tmp_path / name.format(suffix)).write_bytes(packed)
    found = scan(tmp_path)
    assert (told(found)[-1], faults(found)) == (("failed", "2.0"), [])


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_named_dag_finds_the_compressed_logs_of_its_nodes(tmp_path, suffix):
    write(tmp_path, {"w.dag": "JOB a a.sub\n", "a.sub": SUBMIT.format("a.log")})
    for name, job in ("w.dag.nodes.log", "1.0"), ("a.log", "2.0"):
        (tmp_path / f"{name}.{suffix}").write_bytes(PACKERS[suffix](life(job, 0, "a").encode()))
    assert {job for _, job in told(scan(tmp_path / "w.dag"))} == {"1.0", "2.0"}


@pytest.mark.parametrize("damage", ["cut", "garbled"])
@pytest.mark.parametrize("suffix", PACKERS)
def test_a_damaged_archive_is_reported(tmp_path, suffix, damage):
    write(tmp_path, {"good.log": life("1.0", 0)})
    packed = PACKERS[suffix]("".join(life(f"{n}.0", n) for n in range(2, 500)).encode())
    packed = packed[: len(packed) // 2] if damage == "cut" else packed[:10] + b"\xff" * 500
    (tmp_path / f"bad.log.{suffix}").write_bytes(packed)
    assert ("unreadable", f"bad.log.{suffix}") in faults(scan(tmp_path))


@pytest.mark.parametrize(
    ("named", "name"),
    [
        ("a.log", "a.log"),
        ("events.txt", "events.txt"),
        ("a.$(Cluster).$(Process).log", "a.7.0.log"),
    ],
)
@pytest.mark.parametrize("content", [b"hello\n", bytes(2**18), life("2.0", 0).encode("utf-16")])
def test_a_named_log_that_is_none_is_reported(tmp_path, named, name, content):
    write(tmp_path, {"good.log": life("1.0", 0), "a.sub": SUBMIT.format(named)})
    write(tmp_path, {"build.log": "gcc -c a.c\n", "b.sub": SUBMIT.format("b.log"), "b.log": ""})
    (tmp_path / name).write_bytes(content)
    assert faults(scan(tmp_path)) == [("unreadable", name)]
    assert faults(scan(*tmp_path.iterdir())) == [("unreadable", name)]


def test_a_nodes_log_that_is_none_is_reported_until_it_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(watched_path, "_FIRST_EVENT_S", 0.1)
    write(tmp_path, {
        "w.dag": 'JOB a a.sub\nVARS a name="x"\n', "a.sub": SUBMIT.format("$(name).log"),
        "w.dag.nodes.log": life("1.0", 0, "a"), "x.log": "hello\n",
    })  # fmt: skip
    watch = Watch(tmp_path / "w.dag")
    assert faults(watch.until_event("fault")) == [("unreadable", "x.log")]
    write(tmp_path, {"x.log": life("2.0", 5, "a")})
    watch.until_event("fault_cleared")


def test_a_named_log_whose_first_event_is_being_written_is_not_reported(tmp_path):
    text = life("1.0", 0)
    write(tmp_path, {"a.sub": SUBMIT.format("a.log"), "a.log": text[:5]})
    watch = Watch(tmp_path)
    watch.until_event("tick")
    append(tmp_path / "a.log", text[5:])
    watch.until_end_of("1.0")
    assert faults(watch.seen) == []


@pytest.mark.parametrize("name", ["new.log", "events.txt"])
def test_many_empty_files_delays_no_new_log(tmp_path, monkeypatch, name):
    write(tmp_path, {"a.log": life("1.0", 0), name: ""})
    crowd = 20_000
    for number in range(crowd):
        (tmp_path / f"catalog_{number}.err").touch()
    watch = Watch(tmp_path)
    watch.until_end_of("1.0")
    stat, looks = os.stat, []
    monkeypatch.setattr(os, "stat", lambda *a, **k: looks.append(a) or stat(*a, **k))
    write(tmp_path, {name: life("2.0", 5), "sub/b.log": life("3.0", 9)})
    watch.until(lambda found: len(told(found)) == 6)
    assert sum(str(look[0]).endswith(".err") for look in looks) < crowd / 2


@pytest.fixture
def hang(monkeypatch):
    """Makes a function block for the paths below `hung`, as it would on a mount that has hung."""
    over = threading.Event()
    monkeypatch.setattr(hang_timeout, "LAST_CHANCE_S", 0.25, raising=False)

    def hang(module, name):
        function = getattr(module, name)

        def blocking(path, *arguments, **options):
            if "/hung/" in f"{path}/":
                over.wait()
            return function(path, *arguments, **options)

        monkeypatch.setattr(module, name, blocking)

    yield hang
    over.set()


def in_time(work):
    result = Future()

    def run():
        try:
            result.set_result(work())
        except InputError as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(30)


@pytest.mark.parametrize("blocked", [(os, "stat"), (os, "scandir"), (log_file, "OpenFile")])
def test_a_scan_reports_a_hung_mount_and_reads_the_rest(tmp_path, hang, blocked):
    write(tmp_path, {"hung/a.log": life("1.0", 0), "well/b.log": life("2.0", 0)})
    hang(*blocked)
    found = in_time(lambda: scan(tmp_path))
    assert [problem for problem, _ in faults(found)] == ["hung"]
    assert ("succeeded", "2.0") in told(found)


def test_a_log_that_hangs_after_it_was_found_loses_nothing_of_the_others(tmp_path, hang):
    write(
        tmp_path,
        {f"{name}/a.log": life(f"{n}.0", 0) for n, name in enumerate(["a", "hung", "z"], 1)},
    )
    collector = Collector([tmp_path], SETTINGS)
    hang(os, "stat")
    found = in_time(lambda: [each for part in collector.read_all() for each in part])
    assert faults(found) == [("hung", "a.log")]
    assert sorted(job for _, job in told(found) if job) == ["1.0"] * 3 + ["3.0"] * 3


def test_a_named_path_on_a_hung_mount_is_refused(tmp_path, hang):
    write(tmp_path, {"hung/a.log": event("submit", "1.0", 0)})
    hang(os, "stat")
    result = in_time(lambda: CliRunner().invoke(scan_command, [str(tmp_path / "hung/a.log")]))
    assert "hung/a.log: its file system does not answer" in str(result.exception)
