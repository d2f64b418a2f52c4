"""What a description says about how its jobs are run, worked out once for a family of like files.

A script or Pegasus writes a submit file for each job. Those files differ in their arguments and
paths, but seldom in their requests, limits and policy, which take the longest to evaluate.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Final, NamedTuple

from condorwatch.producers.submit.expressions import MAX_NUMBER, is_never_true, number, time_limits
from condorwatch.producers.submit.job_policy import JobPolicy, policy_of
from condorwatch.producers.submit.macros import Macros
from condorwatch.producers.submit.requests import memory_retries, requests_of
from condorwatch.schema.transitions import Resources

MAX_FAMILIES: Final = 64  # that are remembered; a workflow has about one for each job type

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


class FamilyFacts(NamedTuple):
    """The facts that depend on neither a job's program, its arguments nor its files."""

    run_limit: float | None
    queue_limit: float | None
    unmatchable: bool
    deferred: bool
    is_factory: bool
    requests: Resources | None
    retry_memory_mb: tuple[int, ...]
    success_code: int
    policy: JobPolicy | None


def family_facts(macros: Macros) -> FamilyFacts:
    """Those of an earlier file with the same commands, unless they refer to this file's macros."""
    table = macros.table
    commands = tuple([pair for pair in table.items() if pair[0] in FAMILY_COMMANDS])
    facts, read, referred_to = _of_commands(commands)
    if not (read.isdisjoint(macros.variables) and referred_to.isdisjoint(table)):
        return _evaluate(macros)
    macros.note_consulted(read)
    return facts


@lru_cache(MAX_FAMILIES)
def _of_commands(commands: tuple[tuple[str, str], ...]) -> tuple[FamilyFacts, set[str], set[str]]:
    """The facts, all the names that they depend on, and those that are not `FAMILY_COMMANDS`."""
    macros = Macros(dict(commands), {})
    return _evaluate(macros), macros.consulted, macros.consulted - FAMILY_COMMANDS


def _evaluate(macros: Macros) -> FamilyFacts:
    return FamilyFacts(
        run_limit=min(_limits(macros, "running"), default=None),
        queue_limit=min(_limits(macros, "idle"), default=None),
        unmatchable=is_never_true(macros.get("requirements")),
        deferred=any(map(macros.raw, _DEFERRALS)) or macros.get("hold").lower() == "true",
        is_factory=any(map(macros.raw, _FACTORY_LIMITS)),
        requests=requests_of(macros),
        retry_memory_mb=memory_retries(macros),
        success_code=int(number(macros.get(*_SUCCESS_CODES)) or 0),
        policy=policy_of(macros),
    )


def _limits(macros: Macros, state: str) -> Iterator[float]:
    found = []
    if state == "running":
        found = [(number(macros.get(name)) or 0) * unit for name, unit in _RUN_LIMITS.items()]
    for expression in filter(None, map(macros.get, _POLICIES)):
        found += time_limits(expression, state, lambda name: macros.get(f"+{name}"))
    return (seconds for seconds in found if 0 < seconds < MAX_NUMBER)


def _commands_read() -> frozenset[str]:
    """Where no command is given, each one is looked for."""
    macros = Macros({}, {})
    _evaluate(macros)
    return frozenset(macros.consulted)


FAMILY_COMMANDS: Final = _commands_read()
