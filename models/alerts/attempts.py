"""An alert's evidence, computed from the attempts that are in it now."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, Final

from msgspec.structs import replace

from condorwatch.models.alerts.wording import MOST_EXAMPLES
from condorwatch.models.state.structs import AttemptEvidence, Problem

# Bounds the stored size of an alert and the work for each record. A job that leaves makes room.
MOST_ATTEMPTS: Final = 200


def keep(problem: Problem, job_key: str, attempt: AttemptEvidence) -> None:
    if len(problem.attempts) < MOST_ATTEMPTS or job_key in problem.attempts:
        problem.attempts[job_key] = attempt


def supersede(problem: Problem, job_key: str) -> None:
    """Stops quoting an attempt, because its node's next one has failed too."""
    if (earlier := problem.attempts.pop(job_key, None)) and len(problem.attempts) < MOST_EXAMPLES:
        problem.attempts[job_key] = AttemptEvidence(exit_code=earlier.exit_code, host=earlier.host)


def with_current_evidence(problem: Problem) -> Problem:
    """A copy of the problem in which one attempt is quoted, and all add to the lists."""
    if not problem.attempts:
        return problem
    attempts = problem.attempts.values()
    quoted = max(attempts, key=lambda each: (bool(each.line), each.extra is not None))
    evidence = {
        "subjects": _examples(name for each in attempts for name in each.subjects),
        "exit_codes": _examples(each.exit_code for each in attempts),
        "hosts": _examples(each.host for each in attempts),
        "exit_code": quoted.exit_code,
        "signal": quoted.signal,
        "reason": quoted.reason,
        "line": quoted.line,
        "file": quoted.file,
        "rule_advice": quoted.advice,
    }
    return replace(problem, evidence=problem.evidence | evidence | (quoted.extra or {}))


def _examples(values: Iterable[Any]) -> list[Any] | None:
    return list(islice(dict.fromkeys(filter(None, values)), MOST_EXAMPLES)) or None
