import json
import os

import pytest
from click.testing import CliRunner

from condorwatch.cli.main import main
from tests.support.log_writing import START, append, event, life, write
from tests.support.runs import RUNS

HEAD = "executable = align\narguments = $(Process) $(sample)\nlog = sweep.log\n"


def rerun(*arguments, status=0):
    done = CliRunner().invoke(main, ["rerun", "--timezone", "UTC", *map(str, arguments)])
    assert done.exit_code == status, (done.output, done.exception)
    return done.output


def rows(*arguments, status=0):
    lines = rerun("--json", *arguments, status=status).splitlines()
    return [json.loads(line) for line in lines if not line.startswith("condorwatch: ")]


def cluster(number, ends, at=0):
    """`ends` has an f for each job that fails."""
    ends = ["fail" if letter == "f" else "end" for letter in ends]
    return "".join(
        event(step or end, f"{number}.{process}", at + delay)
        for delay, step in enumerate(("submit", "run", None))
        for process, end in enumerate(ends)
    )


def sweep(folder, queue, ends, head=HEAD, **files):
    write(folder, {"sweep.sub": f"{head}{queue}\n", "sweep.log": cluster(16, ends), **files})
    for file in folder.iterdir():
        os.utime(file, (START, START))


def items(row):
    return [(each["process"], each["item"]) for each in row["failed"]]


@pytest.mark.parametrize(
    "queue",
    [
        "queue sample from samples",
        "queue sample in (a, b, c, d)",
        "queue sample from (\na\nb\nc\nd\n)",
        "queue sample matching files ?",
    ],
)
def test_the_file_queues_the_failed_items_with_their_numbers(tmp_path, queue):
    sweep(tmp_path, queue, ".f.f", samples="a\r\nb\r\nc\r\nd\r\n", a="", b="", c="", d="")
    assert "--output" in rerun(tmp_path)
    assert not (tmp_path / "rerun.sub").exists()
    printed = rerun(tmp_path, "--output", tmp_path / "rerun.sub")
    assert printed.endswith(f"cd {tmp_path} && condor_submit rerun.sub\n")
    assert (
        (tmp_path / "rerun.sub")
        .read_text()
        .endswith(f"{HEAD}log = sweep.rerun16.log\nqueue Process, sample from (\n  1 b\n  3 d\n)\n")
    )


def test_steps_rows_and_several_queue_statements_keep_their_values(tmp_path):
    queues = "queue\nenvironment = $(Step)-$(ItemIndex)\nqueue 2 sample in [1::2] (a b c d)"
    sweep(tmp_path, queues, "..ff.")
    [row] = rows(tmp_path)
    assert row["description"].count("queue") == 1
    assert (
        "Process, Step, Row, ItemIndex, sample from (\n  2 1 1 1 b\n  3 0 3 3 d\n"
        in (row["description"])
    )


def test_a_second_rerun_has_only_what_failed_again(tmp_path):
    sweep(tmp_path, "queue sample in (a b c d)", ".fff")
    rerun(tmp_path, "--output", tmp_path / "rerun.sub")
    write(tmp_path, {"sweep.rerun16.log": cluster(17, ".f.", at=5000)})
    [row] = rows(tmp_path, "--output", tmp_path / "rerun2.sub")
    assert items(row) == [(2, "c")]
    assert row["workflow"]["name"] == "sweep.sub"
    write(tmp_path, {"sweep.rerun17.log": cluster(18, ".", at=5100)})
    assert rerun(tmp_path) == "Found no failed work to run again.\n"


def test_macros_from_the_command_line_may_make_each_cluster_other_work(tmp_path):
    sweep(tmp_path, "queue 2", ".f")
    [row] = rows(tmp_path, "--output", tmp_path / "rerun.sub")
    assert "give them again" in row["notes"][0]
    append(tmp_path / "sweep.log", cluster(17, "..", at=100))
    assert "submitted again since" in rows(tmp_path, status=1)[0]["notes"][0]
    write(tmp_path, {"sweep.rerun16.log": cluster(18, ".", at=200)})
    assert rows(tmp_path) == []


def test_nothing_is_overwritten(tmp_path):
    sweep(tmp_path, "queue 2", ".f")
    assert "exists already" in rerun(tmp_path, "--output", tmp_path / "sweep.sub", status=2)
    assert (tmp_path / "sweep.sub").read_text() == f"{HEAD}queue 2\n"


def test_a_cluster_that_failed_whole_is_submitted_as_it_is(tmp_path):
    sweep(tmp_path, "queue sample in (a b)", "ff")
    assert rows(tmp_path)[0]["command"] == f"cd {tmp_path} && condor_submit sweep.sub"
    append(tmp_path / "sweep.log", cluster(17, "..", at=100))
    assert rows(tmp_path) == []


@pytest.mark.parametrize(
    ("queue", "reason"),
    [
        ("queue sample in (b c)", "now queues 2 jobs, but the logs show 3"),
        ("queue sample from ls |", "is a command"),
        ("include : more", "is in another file"),
        ("", "was not found"),
    ],
)
def test_items_are_not_guessed(tmp_path, queue, reason):
    sweep(tmp_path, queue, ".f.", more="queue sample in (a b c)\n")
    [row] = rows(tmp_path, "--output", tmp_path / "rerun.sub", status=1)
    assert reason in row["notes"][0]
    assert [each["job"] for each in row["failed"]] == ["16.1"]
    assert not (tmp_path / "rerun.sub").exists()


def test_jobs_in_the_queue_are_left_out(tmp_path):
    sweep(tmp_path, "sample = a\nqueue 3", ".f")
    append(tmp_path / "sweep.log", event("submit", "16.2", 3) + event("hold", "16.2", 4))
    [row] = rows(tmp_path)
    assert items(row) == [(1, "")]
    assert "left out 1 job still idle, running or held." in rerun(tmp_path)


def test_failures_of_earlier_runs_are_counted(tmp_path):
    write(tmp_path, {"lost.log": cluster(1, "ff") + cluster(2, ".", at=86400)})
    assert "left out 2 failed jobs of earlier runs" in rerun(tmp_path)


def test_a_front_end_has_its_failed_tasks_named(tmp_path):
    tasks = [("align (1)", "fail"), ("align (2)", "fail"), ("align (1)", "end")]
    for number, (name, end) in enumerate(tasks, 1):
        files = {
            ".command.run": f"# NEXTFLOW TASK: {name}\n",
            ".command.log": life(f"{number}.0", 10 * number, end=end),
        }
        write(tmp_path / f"work/ab/{number:030}", files)
    [row] = rows(tmp_path, status=1)
    assert [each["item"] for each in row["failed"]] == ["align (2)"]


def test_a_dag_gets_its_rescue_command():
    [row] = rows(RUNS / "recorded" / "segfault")
    assert len(row["failed"]) == 1
    assert "condor_submit_dag -update_submit" in row["command"]
    assert rows(RUNS / "recorded" / "one-slow-job") == []
    assert "left out 1 job still" in rerun(RUNS / "recorded" / "memory-hold")
