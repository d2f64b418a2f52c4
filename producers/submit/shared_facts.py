"""What a submit description says about all the jobs that differ only in arguments and files."""

import os
import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from condorwatch.producers.masking import name_excerpt
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.dag_file import Tolerance
from condorwatch.producers.submit.expressions import MAX_NUMBER, is_never_true, number, time_limits
from condorwatch.producers.submit.job_files import find_paths, needs_checking
from condorwatch.producers.submit.job_policy import POLICY_ATTRIBUTES, JobPolicy, policy_of
from condorwatch.producers.submit.macros import UNKNOWN, Macros
from condorwatch.producers.submit.requests import REQUEST_ATTRIBUTES, memory_retries, requests_of
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import JobFacts

# Seconds in a unit of each limit: HTCondor's own, then those that sites commonly enforce.
_RUN_LIMITS = {
    "allowed_execute_duration": 1,
    "allowed_job_duration": 1,
    "batch_runtime": 1,
    "+allowedexecuteduration": 1,
    "+allowedjobduration": 1,
    "+maxruntime": 1,
    "+requestruntime": 1,
    "+maxwalltime": 60,
    "+maxwalltimemins": 60,
    "+maxruntimehours": 3600,
}
_DEFERRALS = (
    *("deferral_time", "+deferraltime", "cron_minute", "cron_hour", "cron_day_of_month"),
    *("cron_month", "cron_day_of_week", "+cronminute", "+cronhour"),
)
_POLICIES = ("periodic_remove", "periodic_hold", "+periodicremove", "+periodichold")
_SUCCESS_CODES = ("success_exit_code", "+jobsuccessexitcode")
_FACTORY_LIMITS = (
    *("max_materialize", "max_idle", "materialize_max_idle"),
    *("+jobmaterializelimit", "+jobmaterializemaxidle"),
)
COMMANDS_READ = (
    *_FACTORY_LIMITS,
    "+totalsubmitprocs",
    "+outputdirectory",
    *POLICY_ATTRIBUTES,
    *REQUEST_ATTRIBUTES,
    *_SUCCESS_CODES,
    *_RUN_LIMITS,
    *_DEFERRALS,
    *_POLICIES,
    *job_types.LABELS,
    "+pegasus_job_class",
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
    facts = JobFacts(
        type=name_excerpt(options.category)[: job_types.MAX_TYPE],
        arguments=arguments_digest(*words) if words else None,
        run_limit=min(_limits(macros, "running"), default=None),
        queue_limit=min(_limits(macros, "idle"), default=None),
        unmatchable=is_never_true(macros.get("requirements")),
        deferred=any(map(macros.raw, _DEFERRALS)) or macros.get("hold").lower() == "true",
        post=options.post,
        retries=options.retries,
        subdag=dag_workflow_id(dag_file) if dag_file else "" if runs_dag else None,
        service=options.service,
        success_abort=options.success_abort,
        unless_exit=options.unless_exit,
        tolerance=_tolerated(submit, macros, options.tolerance) if options.tolerance else 0,
        cluster_size=_size(submit, macros) if any(map(macros.raw, _FACTORY_LIMITS)) else None,
        requests=requests_of(macros),
        retry_memory_mb=memory_retries(macros),
        level=options.level,
    )
    success_code = int(number(macros.get(*_SUCCESS_CODES)) or 0)
    checked = (needs_checking(macros) or success_code != 0) and not runs_dag
    policy = policy_of(macros)
    varying = tuple(read) if has_variables else ()
    return SharedFacts(
        facts, varying, checked, dag_file, success_code, policy, options.wants_record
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


def _limits(macros: Macros, state: str) -> Iterator[float]:
    found = []
    if state == "running":
        found = [(number(macros.get(name)) or 0) * unit for name, unit in _RUN_LIMITS.items()]
    for expression in filter(None, map(macros.get, _POLICIES)):
        found += time_limits(expression, state, lambda name: macros.get(f"+{name}"))
    return (seconds for seconds in found if 0 < seconds < MAX_NUMBER)
