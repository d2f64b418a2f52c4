"""Says for each workflow what runs its failed work again, or why nothing can."""

import os
import sys
from typing import Final

from msgspec import Struct

from condorwatch.consumers.rerun.failures import (
    Failures,
    JobsByWorkflow,
    JobTracer,
    LogFiles,
    TracedJob,
    failures,
)
from condorwatch.models.alerts.rerun import rerun_command
from condorwatch.models.state.structs import SUCCEEDED, Workflow
from condorwatch.producers.submit.rerun_file import queued_job, rerun_text
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.producers.submit.submit_folder import version_of
from condorwatch.schema.alerts import WorkflowRef
from condorwatch.text import as_text, plural, shell_path

_TIMESTAMP_GRAIN_S: Final = 2  # an event is dated in whole seconds, and a file is not


class FailedItem(Struct):
    """A job or a DAG node whose work is not done."""

    job: str | None
    item: str  # its queue item, its node, a front end's name for it, or else its log
    process: int | None = None  # its original number, where its submit file is known


class Rerun(Struct):
    """Some failed work of one workflow. It has a command, a submit description, or neither."""

    workflow: WorkflowRef
    failed: list[FailedItem]
    command: str | None = None
    directory: str | None = None  # where `description` must be submitted
    description: str | None = None  # the text of a submit file that queues only this work
    notes: list[str] = []


class RerunPlan(Struct):
    """The work to run again, and how many jobs it leaves out."""

    reruns: list[Rerun] = []
    earlier: int = 0  # they failed in a run that other runs have followed
    unended: int = 0


def plan_reruns(seen: JobsByWorkflow, logs: LogFiles) -> RerunPlan:
    tracer = JobTracer(logs)
    reruns: list[Rerun] = []
    earlier = 0
    for workflow in seen.workflows.values():
        if not workflow.facts.dag:
            clusters = list(failures(workflow, seen.jobs[workflow.id].values(), tracer))
            reruns += _of_plain_jobs(workflow, [each for each in clusters if each.is_recent])
            earlier += sum(len(each.jobs) for each in clusters if not each.is_recent)
        elif workflow.facts.parent not in seen.workflows and _has_failed_nodes(workflow):
            reruns.append(_of_dag(workflow, seen.workflows))
    return RerunPlan(reruns, earlier, sum(len(each.jobs) for each in seen.workflows.values()))


def submit_command(directory: str, file: str, *macros: str) -> str:
    words = [*macros, os.path.join(".", file) if file.startswith("-") or "=" in file else file]
    return f"cd {shell_path(directory)} && condor_submit {' '.join(map(shell_path, words))}"


def _reference(workflow: Workflow) -> WorkflowRef:
    return WorkflowRef(workflow.id, workflow.facts.name, workflow.facts.path)


def _failed_nodes(dag: Workflow) -> list[str]:
    return [node for node, attempt in dag.node_failures.items() if attempt.failed or attempt.hidden]


def _has_failed_nodes(dag: Workflow) -> bool:
    if dag.outcome == SUCCEEDED:
        return any(attempt.hidden for attempt in dag.node_failures.values())
    return bool(dag.ended or _failed_nodes(dag))


def _of_dag(dag: Workflow, workflows: dict[str, Workflow]) -> Rerun:
    nodes = [FailedItem(None, node) for node in _failed_nodes(dag)]
    rerun = Rerun(_reference(dag), nodes, rerun_command(workflows, dag))
    if not dag.ended:
        rerun.notes.append("The logs show no end of this DAG. It can be resumed once it has ended.")
    elif not rerun.command:
        rerun.notes.append("No command resumes only this work; `condorwatch scan` says what to do.")
    elif dag.outcome == SUCCEEDED:
        rerun.notes.append(
            "DAGMan saw no failure and wrote no rescue file, so every node will run."
        )
    return rerun


def _of_plain_jobs(workflow: Workflow, clusters: list[Failures]) -> list[Rerun]:
    reruns: list[Rerun] = []
    unwritten: dict[str, Rerun] = {}  # by the reason, which many clusters may share
    for cluster in clusters:
        found = _of_cluster(workflow, cluster)
        if isinstance(found, Rerun):
            reruns.append(found)
        else:
            rerun = unwritten.setdefault(found, Rerun(_reference(workflow), [], notes=[found]))
            rerun.failed += map(_named, cluster.jobs)
    return [*reruns, *unwritten.values()]


def _named(each: TracedJob) -> FailedItem:
    return FailedItem(each.job.id, as_text(each.task or each.log))


def _of_cluster(workflow: Workflow, cluster: Failures) -> Rerun | str:
    """Returns the reason if the jobs cannot be queued again from their submit file."""
    first = cluster.jobs[0]
    submit, given = first.submit, dict(first.given)
    if first.task is not None:
        return "A workflow tool submitted these jobs; run it again, with its option to resume."
    if submit is None:
        return "The submit file of these jobs was not found, so submit them as you did before."
    name, count = as_text(submit.name), submit.count(given)
    if count is None:
        source = as_text(submit.item({**given, "process": str(sys.maxsize)})[0].item_file)
        why = "is a command, or is missing or not text" if source else "cannot be listed"
        return f"{source or 'The list of items'}, from which {name} queues its jobs, {why}."
    if not cluster.is_newest:
        return f"{name} has been submitted again since, so the items of these jobs are not known."
    # A factory that was removed never made its last jobs, whose work is not done either.
    unmade = range(cluster.logged, count) if _was_cut_short(workflow, first) else range(0)
    if count != cluster.logged + len(unmade):
        return (
            f"{name} now queues {plural(count, 'job')}, but the logs show {cluster.logged:,} in "
            f"cluster {first.job.cluster}. Restore its items, or name all of the cluster's logs."
        )
    numbers = [*(int(each.job.id.partition(".")[2]) for each in cluster.jobs), *unmade]
    if max(numbers) >= count:
        return f"{name} no longer queues these jobs."
    jobs = [queued_job(submit, given, number) for number in numbers]
    failed = [
        FailedItem(f"{first.job.cluster}.{number}", as_text(job.item), int(job.values["process"]))
        for number, job in zip(numbers, jobs, strict=True)
    ]
    directory = as_text(submit.run_folder.folder)
    text = rerun_text(submit, given, jobs, first.job.cluster)
    rerun = Rerun(_reference(workflow), failed, None, directory, text and as_text(text))
    if not first.job.facts.work:
        rerun.notes.append(f"If you gave condor_submit macros with {name}, give them again.")
    if len(jobs) == count:
        macros = (as_text(f"{key}={value}") for key, value in given.items())
        rerun.command = submit_command(directory, name, *macros)
    elif text is None:
        rerun.notes.append(f"The queue statement of {name} is in another file, and must be edited.")
    lists = {job.batch.item_file or submit.name for job in jobs if job.batch.names}
    for file in sorted(lists) if len(jobs) < count else ():
        if _changed_after(submit, file, first.job.submitted):
            changed = as_text(os.path.basename(file))
            rerun.notes.append(
                f"{changed} has changed since; check that its items kept their order."
            )
    return rerun


def _was_cut_short(workflow: Workflow, first: TracedJob) -> bool:
    return bool(first.job.facts.cluster_size and workflow.ended and workflow.counts.removed)


def _changed_after(submit: SubmitFile, file: str, submitted: float) -> bool:
    version = version_of(submit.run_folder.find(file))
    return bool(version and version[0] / 1e9 > submitted + _TIMESTAMP_GRAIN_S)
