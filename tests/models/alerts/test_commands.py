"""Commands select exactly their alert's jobs, as HTCondor's own evaluator reads them."""

import random
import shlex
import subprocess

import classad2
import pytest

from condorwatch.models.alerts.commands import constraint
from condorwatch.schema.transitions import Diagnosis, JobFacts
from tests.support.script import Script


def selected(expression, ads):
    tree = classad2.ExprTree(expression)
    return {job for job, ad in ads.items() if tree.eval(classad2.ClassAd(ad)) is True}


def ad_of(job, **more):
    cluster, proc = map(int, job.split("."))
    return {"ClusterId": cluster, "ProcId": proc, "JobStatus": 5, "DAGManJobId": 7, **more}


@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_a_constraint_is_true_for_just_its_jobs(share):
    chance = random.Random(1)
    jobs = [f"{cluster}.{proc}" for cluster in range(40) for proc in range(cluster % 4 * 5 + 1)]
    chosen = {job for job in jobs if chance.random() < share}
    assert selected(constraint(sorted(chosen)), {job: ad_of(job) for job in jobs}) == chosen


@pytest.mark.parametrize(("alike", "released"), [(3, 2000), (2000, 50)])
def test_scattered_holds_are_released_without_their_neighbours(run, alike, released):
    """Some of the other held jobs have the same hold code and subcode."""
    ads, ours = {}, set()
    for n in range(4000):
        subcode = 110 if n % 2 or n < 2 * alike else 2
        cause = "transfer" if n % 2 else f"cause{subcode}"
        job = run.job(f"n{n}", 0, 5, "held", diagnosis=cause, code=12, subcode=subcode)
        ads[job] = ad_of(job, HoldReasonCode=12, HoldReasonSubCode=subcode)
        ours |= {job} if n % 2 else set()
    (alert,) = (each for each in run.alerts("job_held") if each.cause == "transfer")
    chosen = selected(shlex.split(alert.evidence["command"])[2], ads)
    assert chosen <= ours
    assert len(chosen) == released
    assert ("the first 50" in alert.advice) == (released == 50)


@pytest.mark.parametrize(
    ("cause", "code", "reason", "edit"),
    [
        ("out_of_memory", 34, "over memory limit of 2048 megabytes.", "RequestMemory 4096"),
        ("out_of_memory", 26, "used 9000 MB, requested 2 GB", "RequestMemory 11264"),
        ("out_of_memory", 26, "memory usage exceeded", None),
        ("out_of_space", 34, "exceeded allocated disk (1.00 GB)", "RequestDisk 2097152"),
        ("out_of_space", 12, "writing 3 GB: Disk quota exceeded", None),
        ("time_limit", 47, "execute duration of 1+02:00:00", "AllowedExecuteDuration 187200"),
        ("time_limit", 26, "wall time exceeded", None),
    ],
)
def test_a_limit_is_raised_by_its_attribute_and_in_its_unit(cause, code, reason, edit):
    run = Script()
    run.dag(schedd="ap2.example.org")
    job = run.job(
        "a", 0, 5, "held", diagnosis=Diagnosis(cause, line=reason), code=code, reason=reason
    )
    steps = [f"condor_qedit -name ap2.example.org {job} {edit}"] if edit else []
    steps.append(f"condor_release -name ap2.example.org {job}")
    assert run.alerts("job_held")[0].evidence["command"] == " && ".join(steps)


def test_the_first_cause_has_the_command_only_while_the_dag_is_not_running(run):
    run.job("a", 0, 5, "failed")
    run.add(60, "workflow_ended", role="dagman", exit_code=1)
    run.add(200, "workflow_started", role="dagman")
    commands = [each.evidence.get("command") for each in run.records("job_failed", until=300)]
    assert commands == [None, "cd /runs && condor_submit_dag -update_submit ./survey.dag", None]


def test_a_node_without_its_output_is_taken_out_of_the_rescue_file(run, tmp_path):
    unmade = Diagnosis("missing_output", missing_outputs=("ref.fa",))
    run.job("a.1", 0, 5, diagnosis=unmade)
    run.job("b", 10, 5, "failed")
    run.add(60, "workflow_ended", role="dagman", exit_code=1)
    (command,) = {
        run.alerts(kind, until=99)[0].evidence["command"]
        for kind in ("output_missing", "job_failed")
    }
    (rescue := tmp_path / "survey.dag.rescue001").write_text("DONE a.1\nDONE ax1\nDONE a.10\n")
    edit = command.partition(" && ")[0].replace("/runs", str(tmp_path))
    subprocess.run(["sh", "-c", edit], check=True)
    assert rescue.read_text() == "DONE ax1\nDONE a.10\n"


def test_a_dag_that_only_seemed_to_succeed_is_run_afresh(run):
    run.job("a", 0, 5, diagnosis=Diagnosis("missing_output", missing_outputs=("x",)))
    run.add(60, "workflow_ended", role="dagman", exit_code=0)
    assert " -force " in run.alerts("output_missing", until=99)[0].evidence["command"]


def test_a_failure_in_a_sub_dag_gives_the_outermost_command(run):
    run.dag("inner", parent="w")
    run.job("x", 1, 5, "failed", workflow="inner")
    run.add(20, "workflow_ended", "inner", "dagman", exit_code=1)
    run.job("sub", 0, 21, "failed", facts=JobFacts("dagman", subdag="inner"))
    run.add(60, "workflow_ended", role="dagman", exit_code=1)
    inner = [each for each in run.records("job_failed", until=99) if each.workflow.id == "inner"]
    assert ["command" in each.evidence for each in inner] == [False, True]
