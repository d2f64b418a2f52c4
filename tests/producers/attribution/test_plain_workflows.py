"""Which plain clusters are one workflow, and what their jobs' types and work are."""

import os
import time

import pytest

from condorwatch.producers.submit.catalog import Catalog
from tests.support.log_writing import START, life, scan, workflows, write

SAMPLES = ["liver", "blood", "bone", "brain", "gut", "heart", "lung", "skin"]
UUID = "0a1b2c3d-1111-2222-3333-444455556666"


def submit(log, executable="align.sh", *more, queue="queue"):
    return "\n".join([f"executable = {executable}", f"log = {log}", *more, queue, ""])


def clusters(*logs):
    """One job in each log, each of its own cluster."""
    return {log: life(f"{n}.0", 100 * n) for n, log in enumerate(logs, 1)}


def each(pattern, names=SAMPLES):
    return clusters(*[pattern.format(name) for name in names])


def submitted(folder):
    return [t for t in scan(folder) if t.event == "submitted"]


ONE_WORKFLOW = {
    "no submit file": (each("logs/fit_{}.log"), "p", {"fit"}),
    "logs named by sample": (each("logs/{}.log"), "p", {"job"}),
    "a macro from the command line": (
        each("{}.log") | {"map.sub": submit("$(sample).log")}, "map.sub", {"align"}),
    "an edited constant": (
        each("{}.log") | {"map.sub": submit("$(s).log", "align.sh", "s = gut")},
        "map.sub", {"align"}),
    "an edited list": (
        each("{}.log") | {"job.sub": submit("$(s).log", queue="queue s in gut")}, "p", {"align"}),
    "one file, written again for each job": (
        each("logs/x_{}.log") | {"job.sub": submit("logs/x_skin.log")}, "p", {"align"}),
    "a submit file for each sample": (
        each("{}.log") | {f"{s}.sub": submit(f"{s}.log") for s in SAMPLES}, "p", {"align"}),
    "a script for each job": (
        each("fit_{}.log")
        | {f"fit_{s}.sub": submit(f"fit_{s}.log", f"fit_{s}.sh") for s in SAMPLES},
        "p", {"fit"}),
    "a numbered executable for each job": (
        {f"x{n}.log": life(f"1.{n}", 0) for n in range(5)} | {"map.sub": submit(
            "x$(Process).log", "$(e)",
            queue="".join(f"e = sweep{n}.sh\nqueue\n" for n in range(5)))},
        "map.sub", {"sweep"}),
    "an executable with the job's number": (
        {"a.log": life("1.0", 0) + life("1.1", 0), "map.sub": submit("a.log", "fit_$(Process).sh")},
        "map.sub", {"fit"}),
    "an executable with a timestamp": (
        each("x{}.log", "12")
        | {f"x{n}.sub": submit(f"x{n}.log", f"fit_20260105_{n}") for n in "12"},
        "p", {"fit"}),
    "more submit files than are tried": (
        each("out_{}.log", range(60)) | {f"j{n}.sub": submit(f"out_{n}.log") for n in range(60)},
        "p", {"align"}),
    "a batch name for each job": (
        each("x_{}.log")
        | {f"x_{s}.sub": submit(f"x_{s}.log", "align.sh", f"batch_name = x-{s}") for s in SAMPLES},
        "p", {"align"}),
    "a directory for each sample": (
        each("{}/job.log") | {"map.sub": submit("job.log", "align.sh", "initialdir = $(sample)")},
        "map.sub", {"align"}),
    "numbered directories": (each("job_{}/condor.log", range(3)), "p", {"job"}),
    "one cluster in several directories": (
        {f"{s}/job.log": life(f"1.{n}", 0) for n, s in enumerate(SAMPLES)}, "p", {"job"}),
    "a batch name in two directories": (
        each("{}/a.log", "xy")
        | {f"{d}/a.sub": submit("a.log", "align.sh", "batch_name = survey") for d in "xy"},
        "survey", {"align"}),
    "dask-jobqueue": (each("logs/worker-{}.log", range(3)), "p", {"job"}),
    "Snakemake, before its jobs have files": (
        each(".snakemake/htcondor/{}.log", "12") | {".snakemake/log/1.snakemake.log": "".join(
            f"rule {rule}:\n    jobid: {n + 4}\nJob {n + 4} submitted to HTCondor Cluster ID {n}\n"
            for n, rule in ((1, "align"), (2, "call")))},
        "p", {"align", "call"}),
    "Nextflow": (
        each("work/{}/.command.log", [f"0a/{'1' * 30}", f"ff/{'b' * 30}"])
        | {f"work/0a/{'1' * 30}/.command.run": "#!/bin/bash\n### ---\n### name: 'ALIGN (gut)'\n",
           f"work/ff/{'b' * 30}/.command.run": "#!/bin/bash\n# NEXTFLOW TASK: CALL (1)\n"},
        "p", {"ALIGN", "CALL"}),
    "Cromwell": (
        each(f"cromwell-executions/wgs/{UUID}/{{}}/execution/execution.log",
             ["call-align/shard-0", "call-align/shard-1/attempt-2", "call-merge"]),
        "wgs", {"align", "merge"}),
    "Parsl": (
        each("runinfo/000/submit_scripts/parsl.htex.block-{}.17.5.log", "01"), "p", {"htex"}),
    "Toil": (each(f"toil_{UUID}.{{0}}.{{0}}.events.log", "12"), f"toil_{UUID}", {"toil"}),
}  # fmt: skip

APART = {
    "two programs": clusters("align.log", "plot.log"),
    "two programs in a log directory": clusters("logs/align_1.log", "logs/plot_1.log"),
    "two projects": clusters("hw3/job.log", "hw4/job.log"),
    "two years": clusters("2022/job.log", "2023/job.log"),
    "alike names with different executables": clusters("run_a.log", "run_b.log")
    | {"run_a.sub": submit("run_a.log"), "run_b.sub": submit("run_b.log", "plot.py")},
    "two batch names": clusters("a.log", "b.log")
    | {f"{n}.sub": submit(f"{n}.log", "align.sh", f"batch_name = {n}x") for n in "ab"},
}


@pytest.mark.parametrize("layout", ONE_WORKFLOW)
def test_one_piece_of_work_is_one_workflow(layout, tmp_path):
    files, name, types = ONE_WORKFLOW[layout]
    write(tmp_path / "p", files)
    found = scan(tmp_path)
    [about] = workflows(found).values()
    assert (about.name, about.path) == (name, str(tmp_path / "p"))
    assert {t.facts.type for t in found if t.facts} == types


@pytest.mark.parametrize("layout", APART)
def test_unrelated_work_stays_apart(layout, tmp_path):
    write(tmp_path, APART[layout])
    assert len(workflows(scan(tmp_path))) == 2


@pytest.mark.parametrize("layout", [name for name in ONE_WORKFLOW if not name.startswith("one c")])
def test_the_id_does_not_depend_on_which_log_is_read_first(layout, tmp_path):
    files = ONE_WORKFLOW[layout][0]
    write(tmp_path, files)
    logs = [tmp_path / name for name, text in files.items() if text.startswith("000")]
    assert workflows(scan(logs[0])).keys() == workflows(scan(logs[-1])).keys()


def test_the_id_does_not_depend_on_any_timestamp(tmp_path):
    ids = set()
    for at in (0, 90_000, time.time() - START + 90_000):
        write(tmp_path, {"a.log": life("7.0", at)})
        ids |= workflows(scan(tmp_path)).keys()
    assert len(ids) == 1


def test_a_job_ad_gives_the_same_family_as_its_log(tmp_path):
    write(tmp_path, ONE_WORKFLOW["a directory for each sample"][0])
    ad = {"ClusterId": 1, "ProcId": 0, "Iwd": f"{tmp_path}/gut", "UserLog": "job.log"}
    of_log = Catalog().cluster_of(f"{tmp_path}/bone/job.log", None, "2.0").submission
    assert Catalog().submission_of_ad(ad, None) == of_log


def test_one_cluster_has_one_type_whatever_its_logs_are_called(tmp_path):
    write(tmp_path, {f"{s}.log": life(f"1.{n}", n) for n, s in enumerate(SAMPLES[:3])})
    assert len({t.facts.type for t in submitted(tmp_path)}) == 1


def test_an_ad_s_numbered_executable_is_one_type(tmp_path):
    ad = {"ClusterId": 1, "ProcId": 7, "Iwd": str(tmp_path), "Cmd": "fit7.sh", "Err": "e7.err"}
    assert Catalog().from_ad(ad, None).facts.type == "fit"
    assert Catalog().from_ad(ad | {"Err": "e.err"}, None).facts.type == "fit7"


def test_a_log_s_name_gives_the_macro_for_its_standard_error(tmp_path):
    write(tmp_path, {"a.sub": submit("$(s).log", "align.sh", "error = errors/$(s).txt")})
    files = Catalog().cluster(tmp_path / "gut.log", None, "1.0").files("1.0")
    assert files.error == (f"{tmp_path}/errors/gut.txt",)


def test_work_is_the_same_only_for_the_same_arguments(tmp_path):
    log = life("1.0", 0) + life("1.1", 0) + life("2.0", 50)
    text = submit("a.log", "align.sh", "arguments = $(s) $(Cluster)", queue="queue s in gut bone")
    write(tmp_path, {"a.log": log, "a.sub": text})
    gut, bone, again = [t.facts.work for t in submitted(tmp_path)]
    assert gut == again != bone
    os.utime(tmp_path / "a.sub", (START + 20, START + 20))  # between the two submissions
    gut, _, edited = [t.facts.work for t in submitted(tmp_path)]
    assert gut != edited


@pytest.mark.parametrize("files", [{}, {"a.sub": submit("a.log", "x.sh", "arguments = $(sample)")}])
def test_work_is_unknown_without_the_arguments(files, tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0)} | files)
    assert [t.facts.work for t in submitted(tmp_path)] == [None]


def test_each_of_very_many_submit_files_keeps_its_own_arguments_and_limits(tmp_path):
    more = [(f"arguments = {n}", f"+MaxRuntime = {60 + n % 2}") for n in range(60)]
    files = {f"j{n}.sub": submit(f"j{n}.log", "align.sh", *more[n]) for n in range(60)}
    write(tmp_path, each("j{}.log", range(60)) | files)
    facts = [t.facts for t in submitted(tmp_path)]
    assert [each.run_limit for each in facts] == [60, 61] * 30
    assert len({each.work for each in facts}) == len({each.arguments for each in facts}) == 60
