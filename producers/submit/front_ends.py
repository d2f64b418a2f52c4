"""The layouts of workflow tools that submit a cluster for each job, and keep no useful submit file.

law and dask-jobqueue need no entry, since their logs are ordinary families.
"""

import os
import re
from collections.abc import Callable
from typing import Final, NamedTuple

from condorwatch.producers.access.open import open_as
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.snakemake_log import batch_name
from condorwatch.producers.submit.submission import Submission
from condorwatch.producers.submit.submit_folder import SubmitFolder

_HEADER_SIZE: Final = 4096  # bytes of Nextflow's wrapper script, which begins with the task's name
_MOST_RULES: Final = 500  # directories searched for the files of a Snakemake job

_SNAKEMAKE: Final = re.compile(r"(.*)/\.snakemake/|(.*)/snakemake-rules\.log$")
_SNAKEMAKE_JOB: Final = re.compile(r"(.+)-[0-9a-f-]+")
_NEXTFLOW: Final = re.compile(r"(.*)/[0-9a-f]{2}/[0-9a-f]{30}/\.command\.log$")
_NEXTFLOW_TASK: Final = re.compile(r"^(?:# NEXTFLOW TASK: |### name: ')([^\n']+)", re.MULTILINE)
_CROMWELL: Final = re.compile(
    r"(.*?)/([^/]+)/[0-9a-f-]{36}/((?:.*/)?call-([^/]+)(?:/shard-\d+)?)(?:/attempt-\d+)?/execution/"
)
_SUB_WORKFLOW_ID: Final = re.compile(r"[0-9a-f-]{36}")
_TOIL: Final = re.compile(r"(.*)/(toil_[0-9a-f-]+)\.\d+\.\d+\.events\.log$")
_PARSL: Final = re.compile(r"(.*)/[^/]+/\d+/submit_scripts/(?:[^/]+/)?parsl\.([^/.]+)[^/]*\.log$")
# A part of each pattern above, which rules most logs out much sooner.
_ANY_TOOL: Final = re.compile(r"/(?:\.?snakemake|\.command\.log|execution/|toil_|parsl\.)")

Lister = Callable[[str], SubmitFolder]


class ToolJob(NamedTuple):
    """What a tool's layout says of one job."""

    submission: Submission
    work: str = ""  # the tool's name for it, which its retries share
    error: str = ""
    output: str = ""


def tool_job(log: str, job: str, batch: str, folder: Lister) -> ToolJob | None:
    """`batch` is the job's batch name, if its ad is known."""
    if not _ANY_TOOL.search(log):
        return None
    if found := _SNAKEMAKE.match(log):
        return _snakemake(found[1] or found[2], log, job, batch, folder)
    if found := _NEXTFLOW.match(log):
        return _nextflow(found[1], folder(os.path.dirname(log)))
    if found := _CROMWELL.match(log):
        family = f"{found[1]}/{found[2]}"
        submission = Submission((family, "cromwell"), os.path.dirname(found[1]), found[2])
        work, home = _SUB_WORKFLOW_ID.sub("", found[3]), os.path.dirname(log)
        return ToolJob(submission._replace(type=found[4]), work, f"{home}/stderr", f"{home}/stdout")
    if found := _TOIL.match(log):
        stem = log.removesuffix("events.log")
        submission = Submission((found[1], found[2]), found[1], found[2], type="toil")
        return ToolJob(submission, "", f"{stem}err.log", f"{stem}out.log")
    if found := _PARSL.match(log):
        stem = log.removesuffix("log")
        submission = Submission((found[1], "parsl"), found[1], type=found[2])
        return ToolJob(submission, "", f"{stem}stderr", f"{stem}stdout")
    return None


def _snakemake(top: str, log: str, job: str, batch: str, folder: Lister) -> ToolJob:
    """A job's batch name is RULE-NUMBER, and its files are RULE/RULE-NUMBER_CLUSTER.err."""
    home, cluster = os.path.dirname(log), job.partition(".")[0]
    shared_log = log.endswith("/snakemake-rules.log")
    if shared_log and not batch:
        rules = [name for name in folder(home).names if "." not in name][:_MOST_RULES]
        stems = (folder(f"{home}/{rule}").by_last_number.get(cluster) for rule in rules)
        batch = next(filter(None, stems), "").removesuffix(f"_{cluster}")
    batch = batch or batch_name(folder(f"{top}/.snakemake/log"), cluster)
    found = _SNAKEMAKE_JOB.fullmatch(batch)
    rule = found[1] if found else ""
    submission = Submission((os.path.realpath(top), "snakemake"), top, type=rule)
    stem = f"{home}/{rule}/{batch}_{cluster}" if shared_log else f"{home}/{cluster}"
    return ToolJob(submission, batch, f"{stem}.err", f"{stem}.out")


def _nextflow(work_directory: str, task: SubmitFolder) -> ToolJob:
    """A task's name is that of its process, and then its tag or number in brackets."""
    try:
        with open_as(f"{task.path}/.command.run", task.uid) as file:
            found = _NEXTFLOW_TASK.search(file.read(_HEADER_SIZE).decode(errors="replace"))
    except OSError:
        found = None
    name = found[1] if found else ""
    process = name.partition(" (")[0][-job_types.MAX_TYPE :]
    family = os.path.realpath(work_directory), "nextflow"
    submission = Submission(family, os.path.dirname(work_directory), type=process)
    return ToolJob(submission, name, f"{task.path}/.command.err", f"{task.path}/.command.out")
