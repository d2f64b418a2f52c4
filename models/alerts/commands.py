"""Commands that act on jobs in the queue: on exactly the jobs meant, and at their own schedd."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from shlex import quote
from typing import Final

from condorwatch.models.state.structs import Workflow
from condorwatch.schema.alerts import LISTED_JOBS

LONGEST_CONSTRAINT: Final = 2000  # characters; a longer one is too much for a mail or a terminal
SHORTEST_RANGE: Final = 4  # fewer consecutive numbers are shorter as a list
QUEUE_TOOLS: Final = frozenset(
    f"condor_{tool}"
    for tool in ("q", "qedit", "release", "hold", "rm", "vacate_job", "tail", "ssh_to_job")
)


def at_schedd(workflow: Workflow, command: str) -> str:
    """Names the schedd if the command needs one, because the reader's own may be another."""
    tool, _, arguments = command.partition(" ")
    schedd = workflow.facts.schedd
    if not schedd or tool not in QUEUE_TOOLS or arguments.startswith("-name "):
        return command
    return f"{tool} -name {quote(schedd)} {arguments}"


def queue_command(workflow: Workflow, tool: str, job_ids: Iterable[str]) -> str | None:
    """The tool, applied to those jobs or clusters, or None if they cannot be named briefly."""
    chosen = selection(job_ids)
    return at_schedd(workflow, f"{tool} {chosen}") if chosen else None


def selection(job_ids: Iterable[str]) -> str | None:
    """The arguments that select exactly those jobs or clusters, unless they are too long."""
    ids = list(job_ids)
    if len(ids) <= LISTED_JOBS:
        return " ".join(map(quote, ids)) or None
    return as_option(constraint(ids))


def as_option(expression: str) -> str | None:
    fits = 0 < len(expression) <= LONGEST_CONSTRAINT
    return f"-constraint {quote(expression)}" if fits else None


def constraint(job_ids: Iterable[str]) -> str:
    """A ClassAd expression that is true for just those jobs or clusters."""
    procs_of: dict[int, list[int]] = {}
    for job_id in job_ids:
        cluster, _, proc = job_id.partition(".")
        if cluster.isdecimal():
            procs = procs_of.setdefault(int(cluster), [])
            if proc.isdecimal():
                procs.append(int(proc))
    clusters_of: dict[tuple[int, ...], list[int]] = {}
    for number, procs in procs_of.items():
        clusters_of.setdefault(tuple(sorted(procs)), []).append(number)
    return " || ".join(
        _one_of("ClusterId", sorted(clusters)) + (f" && {_one_of('ProcId', same)}" if same else "")
        for same, clusters in clusters_of.items()
    )


def _one_of(attribute: str, numbers: Iterable[int]) -> str:
    terms: list[str] = []
    single: list[int] = []
    for run in _consecutive(numbers):
        if len(run) < SHORTEST_RANGE:
            single += run
        else:
            terms.append(f"{attribute} >= {run[0]} && {attribute} <= {run[-1]}")
    if len(single) == 1:
        terms.append(f"{attribute} == {single[0]}")
    elif single:
        terms.append(f"member({attribute}, {{{','.join(map(str, single))}}})")
    return terms[0] if len(terms) == 1 else f"({' || '.join(terms)})"


def _consecutive(numbers: Iterable[int]) -> Iterator[list[int]]:
    for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        yield [number for _, number in run]
