"""Which workflow, node and owner a job gets."""

import gc
import os
import shutil
from collections import defaultdict

import pytest

from condorwatch.producers.attribution import known_jobs
from condorwatch.producers.attribution.workflows import KnownWorkflow
from condorwatch.producers.collector import Collector
from condorwatch.producers.tail import merge
from tests.support.log_writing import (
    SETTINGS,
    START,
    dagman_out,
    event,
    global_header,
    life,
    scan,
    workflows,
    write,
)
from tests.support.runs import RUNS


def groups(transitions):
    """The jobs of each workflow."""
    members = defaultdict(set)
    for each in transitions:
        if each.event == "submitted":
            members[each.workflow].add(each.job)
    return sorted(sorted(each) for each in members.values())


@pytest.mark.parametrize("run", ["duplicate-manual", "rescue-rerun", "dagman-killed"])
def test_every_copy_of_every_job_is_the_dags(run):
    found = scan(RUNS / "recorded" / run)
    [about] = workflows(found).values()
    assert (about.dag, about.name.endswith(".dag"), about.nodes > 0) == (True, True, True)
    of_jobs = [each for each in found if each.event in ("submitted", "started", "succeeded")]
    assert all(each.node for each in of_jobs)
    assert all(each.facts for each in of_jobs if each.event == "submitted")


def test_a_sub_dag_knows_its_parent_from_the_start():
    found = scan(RUNS / "recorded/healthy-subdag")
    [top] = [each for each in workflows(found).values() if each.name == "samples.dag"]
    inner = [each.about for each in found if each.about and each.workflow != top.id]
    assert inner
    assert {each.parent for each in inner} == {top.id}
    run_by_nodes = {t.facts.subdag for t in found if t.facts and t.workflow == top.id} - {None}
    assert run_by_nodes == {each.id for each in inner}
    owners = defaultdict(set)
    for each in found:
        if each.event in ("submitted", "succeeded"):
            owners[each.job].add(each.workflow)
    assert {len(each) for each in owners.values()} == {1}


def test_copies_of_one_run_stay_apart(tmp_path):
    for name in "ab":
        for run in ("duplicate-manual", "healthy-cluster"):
            shutil.copytree(RUNS / "recorded" / run, tmp_path / name / run)
    together = [each for each in scan(tmp_path) if each.role in ("nodes", "job", "dagman")]
    alone = [
        t for name in "ab" for t in scan(tmp_path / name) if t.role in ("nodes", "job", "dagman")
    ]
    assert len({each.workflow for each in together}) == 4
    assert sorted((t.log, t.offset, t.workflow) for t in together) == sorted(
        (t.log, t.offset, t.workflow) for t in alone
    )


def test_dagmans_job_is_the_life_of_its_workflow(tmp_path):
    steps = ["submit", "run", "evict", "hold", "release", "run", "remove"]
    events = "".join(event(what, "1.0", at) for at, what in enumerate(steps))
    write(tmp_path, {"w.dag.dagman.log": events, "EventLog": global_header(1) + events})
    found = scan(tmp_path)
    for role in ("job", "global"):
        assert [each.event for each in found if each.role == role] == [
            "workflow_queued", "workflow_started", "workflow_interrupted", "held", "released",
            "workflow_started", "workflow_ended",
        ]  # fmt: skip
    assert {t.diagnosis.cause for t in found if t.event == "workflow_ended"} == {"user"}
    assert [each.cluster for each in workflows(found).values()] == [1]
    assert not any("abcdef" in each.reason for each in found if each.event == "released")


def test_node_names_without_dag_files_are_one_workflow(tmp_path):
    write(tmp_path, {"run.log": life("1.0", 0, "a") + life("2.0", 5, "b") + life("3.0", 9)})
    assert groups(scan(tmp_path)) == [["1.0", "2.0"], ["3.0"]]


def test_dags_that_share_a_log_and_a_node_name(tmp_path):
    write(tmp_path, {
        "x.dag": "JOB a a.sub\nJOB only_x a.sub\n", "x.dag.nodes.log": life("1.0", 0, "a"),
        "y.dag": "JOB a a.sub\n", "y.dag.nodes.log": life("2.0", 5, "a"),
        "logs/all.log": life("1.0", 0, "a") + life("2.0", 5, "a") + life("3.0", 9, "only_x"),
    })  # fmt: skip
    assert groups(scan(tmp_path)) == [["1.0", "3.0"], ["2.0"]]


def test_plain_clusters(tmp_path):
    write(tmp_path, {
        "reused.log": life("7.0", 0) + life("7.1", 4000) + life("7.0", 90000),
        "elsewhere/job.log": life("7.0", 1),
        **{f"proc{n}/job.log": life(f"8.{n}", 0) for n in range(3)},
    })  # fmt: skip
    assert groups(scan(tmp_path)) == [["7.0"], ["7.0", "7.1"], ["8.0", "8.1", "8.2"]]


def test_the_global_log_follows_the_others(tmp_path):
    node, plain = life("1.0", 0, "a"), life("2.0", 5)
    write(tmp_path, {
        "run/w.dag.nodes.log": node, "own/job.log": plain,
        "EventLog": global_header(1) + node + plain + life("3.0", 9),
    })  # fmt: skip
    found = scan(tmp_path)
    assert groups(found) == [["1.0"], ["2.0"], ["3.0"]]
    assert [each.role for each in found if each.job == "1.0"] == ["nodes", "global"] * 3
    assert [each.owner is None for each in workflows(found).values()] == [False, False, True]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_the_files_and_root_lends_nothing(tmp_path):
    write(tmp_path, {"run/job.log": life("1.0", 0), "secret": life("2.0", 0)})
    (tmp_path / "secret").chmod(0o600)
    (tmp_path / "run/link.log").symlink_to(tmp_path / "secret")
    for name in ("run", "run/job.log", "run/link.log"):
        os.lchown(tmp_path / name, 65534, 65534)
    found = scan(tmp_path / "run")
    assert [each.owner for each in workflows(found).values()] == ["nobody"]
    assert groups(found) == [["1.0"]]
    assert [t.detail["problem"] for t in found if t.event == "fault"] == ["unreadable"]


def test_a_workflow_is_declared_again_after_half_an_hour(tmp_path):
    times = [0, 1700, 1900, 2000, 9000]
    write(tmp_path, {"a.log": "".join(event("run", "1.0", at) for at in times)})
    assert [each.time - START for each in scan(tmp_path) if each.about] == [0, 1900, 9000]


def test_an_event_after_the_end_keeps_its_node(tmp_path):
    write(tmp_path, {"w.dag.nodes.log": life("1.0", 0, "a") + event("evict", "1.0", 9)})
    assert {each.node for each in scan(tmp_path) if each.job} == {"a"}


def test_finished_workflows_are_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(known_jobs, "_GENERATION", 50)
    monkeypatch.setattr(merge, "_MOST_READ", 8000)
    write(tmp_path, {"a.log": "".join(life(f"{n}.0", 3 * n) for n in range(1, 2000))})
    collector = Collector([tmp_path], SETTINGS)
    assert sum(map(len, collector.read_all())) > 6000
    gc.collect()
    assert sum(isinstance(each, KnownWorkflow) for each in gc.get_objects()) < 300


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_users_log_cannot_speak_for_another_users_job(tmp_path):
    files = {"w.dag": "JOB a a.sub\n", "w.dag.nodes.log": event("submit", "1.0", 0, "a")}
    write(tmp_path, files | {"forged.log": life("1.0", 0, "a", end="fail")})
    os.chown(tmp_path / "forged.log", 65534, 65534)
    found = scan(tmp_path)
    assert [workflows(found)[t.workflow].owner for t in found if t.event == "failed"] == ["nobody"]


def test_a_dag_that_cannot_be_read_whole_is_reported_once(tmp_path):
    write(tmp_path, {
        "w.dag": "JOB a a.sub\nINCLUDE w.dag\n", "w.dag.nodes.log": life("1.0", 0, "a"),
        "w.dag.dagman.out": dagman_out("1.0", 0, "a"),
    })  # fmt: skip
    found = scan(tmp_path)
    [fault] = [each for each in found if each.event == "fault"]
    assert (fault.detail["problem"], fault.workflow) == ("description", *workflows(found))
    assert "w.dag" in fault.reason


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("wrong input (by user alice)", "user"),
        ("The system macro SYSTEM_PERIODIC_REMOVE expression 'x' evaluated to TRUE", "policy"),
    ],
)
def test_who_removed_dagman(reason, cause, tmp_path):
    log = life("1.0", 0, end="remove").replace("via condor_rm (by user alice)", reason)
    write(tmp_path, {"w.dag.dagman.log": log})
    assert [t.diagnosis.cause for t in scan(tmp_path) if t.event == "workflow_ended"] == [cause]


def test_each_of_many_dags_in_one_directory_gets_its_own_job(tmp_path):
    for n in range(1, 130):
        log = life(f"{n}.0", n, node=f"n{n}")
        write(tmp_path, {f"d{n}.dag": f"JOB n{n} job.sub\n", f"{n}.log": log})
    found = scan(tmp_path)
    names = {t.node: workflows(found)[t.workflow].name for t in found if t.event == "submitted"}
    assert names == {f"n{n}": f"d{n}.dag" for n in range(1, 130)}


def test_every_job_whose_log_is_named_by_its_item_has_its_requests(tmp_path):
    submit = "executable = fit\nrequest_memory = 64\nlog = $(x).log\nqueue x in a b c d\n"
    write(tmp_path, {f"{x}.log": life(f"7.{n}", n) for n, x in enumerate("abcd")})
    write(tmp_path, {"fit.sub": submit})
    assert [t.facts.requests.memory_mb for t in scan(tmp_path) if t.facts] == [64] * 4


@pytest.mark.parametrize(
    ("executable", "job_type"), [("detector_20068.py", "detector_20068"), ("fit_$(n).py", "fit")]
)
@pytest.mark.parametrize("in_dag", [True, False])
def test_a_number_stays_in_the_type_if_the_jobs_share_it(tmp_path, executable, job_type, in_dag):
    submit = f"executable = {executable}\nlog = all.log\n"
    if in_dag:
        dag = "".join(f'JOB n{n} job.sub\nVARS n{n} n="1000{n}"\n' for n in range(4))
        log = "".join(life(f"{n + 1}.0", n * 3, node=f"n{n}") for n in range(4))
        write(tmp_path, {"a.dag": dag, "a.dag.nodes.log": log, "job.sub": submit + "queue\n"})
    else:
        log = "".join(life(f"1.{n}", n * 3) for n in range(4))
        queue = "queue n in 10000 10001 10002 10003\n"
        write(tmp_path, {"all.log": log, "job.sub": submit + queue})
    assert [t.facts.type for t in scan(tmp_path) if t.facts] == [job_type] * 4
