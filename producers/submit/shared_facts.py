"""What a submit description says about all the jobs that differ only in arguments and files."""

import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from condorwatch.producers.masking import name_excerpt
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.dag_file import Tolerance
from condorwatch.producers.submit.expressions import MAX_NUMBER, number
from condorwatch.producers.submit.family_facts import FAMILY_COMMANDS, family_facts
from condorwatch.producers.submit.job_files import find_paths, needs_checking
from condorwatch.producers.submit.job_policy import JobPolicy
from condorwatch.producers.submit.macros import UNKNOWN, Macros
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import JobFacts

COMMANDS_READ = (
    *sorted(FAMILY_COMMANDS),
    *job_types.LABELS,
    *("+totalsubmitprocs", "+outputdirectory", "+pegasus_job_class"),
)
DAGMAN_PROGRAMS = ("condor_dagman", "pegasus-dagman")
_DAG_OPTION = re.compile(r"-dag\s++(?:'([^']++)'|([^\s\"]++))", re.IGNORECASE)


def dag_in_arguments(arguments: str) -> str | None:
    """The DAG file that DAGMan's arguments name."""
    option = _DAG_OPTION.search(arguments)
    return option[1] or option[2] if option else None


def dag_workflow_id(dag_file: Path) -> str:
    return stable_id("dag", os.path.realpath(dag_file.parent), dag_file.name)


class NodeOptions(NamedTuple):
    """What the DAG file, and not the submit description, says about a job."""

    retries: int = 0
    post: bool = False
    category: str = ""
    service: bool = False
    unless_exit: int | None = None
    tolerance: Tolerance | None = None
    success_abort: int | None = None
    wants_record: bool = True  # of Kickstart, if the job runs under it
    variant: Hashable = None  # whatever else keeps two jobs from sharing their facts
    level: int = 0  # in the DAG's shape


class SharedFacts(NamedTuple):
    """The facts that are common to jobs which differ only in their arguments and files."""

    facts: JobFacts
    argument_variables: tuple[str, ...]
    checked: bool
    dag_file: Path | None
    success_code: int
    policy: JobPolicy | None
    wants_record: bool


def shared_facts(submit: SubmitFile, macros: Macros, options: NodeOptions) -> SharedFacts:
    """`options` has the job's type as its category."""
    dag_file = None
    runs_dag = os.path.basename(macros.get("executable")) in DAGMAN_PROGRAMS
    if runs_dag:
        named = dag_in_arguments(macros.get("arguments")) or macros.get("+dag_file")
        paths = find_paths(submit, macros, named)
        dag_file = Path(paths[0]) if paths else None
    arguments = Macros(macros.table, macros.variables)
    arguments.get("arguments", "args", "shell")
    read = sorted(arguments.consulted - {"cluster"})
    words = [word for name in read for word in macros.table.get(name, "").split()]
    has_variables = any(name in macros.variables for name in read)
    if not has_variables:
        macros.consulted.update(read)  # the next node may have them
    family = family_facts(macros)
    facts = JobFacts(
        type=name_excerpt(options.category)[: job_types.MAX_TYPE],
        arguments=arguments_digest(*words) if words else None,
        run_limit=family.run_limit,
        queue_limit=family.queue_limit,
        unmatchable=family.unmatchable,
        deferred=family.deferred,
        post=options.post,
        retries=options.retries,
        subdag=dag_workflow_id(dag_file) if dag_file else "" if runs_dag else None,
        service=options.service,
        success_abort=options.success_abort,
        unless_exit=options.unless_exit,
        tolerance=_tolerated(submit, macros, options.tolerance) if options.tolerance else 0,
        cluster_size=_size(submit, macros) if family.is_factory else None,
        requests=family.requests,
        retry_memory_mb=family.retry_memory_mb,
        level=options.level,
    )
    checked = (needs_checking(macros) or family.success_code != 0) and not runs_dag
    varying = tuple(read) if has_variables else ()
    return SharedFacts(
        facts, varying, checked, dag_file, family.success_code, family.policy, options.wants_record
    )


def _size(submit: SubmitFile, macros: Macros) -> int | None:
    """The number of jobs in the cluster, as its ad or else its queue statements give it."""
    total = number(macros.get("+totalsubmitprocs")) or submit.count(macros.variables)
    return int(total) if total and 0 < total < MAX_NUMBER else None


def _tolerated(submit: SubmitFile, macros: Macros, tolerance: Tolerance) -> int:
    if tolerance.is_percentage:
        return (_size(submit, macros) or 0) * tolerance.failures // 100
    return tolerance.failures


def arguments_digest(*words: str) -> str:
    return f"{crc32(UNKNOWN.join(words).encode(errors='replace')):08x}"
