"""The command that releases an alert's held jobs, and no others."""

from itertools import islice
from typing import Final

from condorwatch.models.alerts.commands import as_option, constraint, selection
from condorwatch.models.state.structs import HELD, Problem, Workflow

HELD_STATUS: Final = 5  # the JobStatus of a held job
FIRST_JOBS: Final = 50  # so many fit in a constraint, however their ids are scattered


def held_jobs(workflow: Workflow, problem: Problem) -> tuple[str | None, int]:
    """The arguments that select the problem's jobs, and how many of them they select."""
    if chosen := selection(problem.jobs) or _by_hold_code(workflow, problem):
        return chosen, len(problem.jobs)
    return selection(islice(problem.jobs, FIRST_JOBS)), FIRST_JOBS


def _by_hold_code(workflow: Workflow, problem: Problem) -> str | None:
    """Selects by their common hold code, and leaves out the other held jobs that may have it."""
    code, subcode = (problem.evidence.get(name) for name in ("hold_code", "hold_subcode"))
    if code is None:
        return None
    if workflow.facts.dag and workflow.facts.cluster is not None:
        scope = f"DAGManJobId == {workflow.facts.cluster}"
    else:
        scope = constraint(dict.fromkeys(key.partition(".")[0] for key in problem.jobs))
    terms = [scope, f"JobStatus == {HELD_STATUS}", f"HoldReasonCode == {int(code)}"]
    if subcode:  # a subcode of 0 may be missing from the ad
        terms.append(f"HoldReasonSubCode == {int(subcode)}")
    others = {key: None for key, job in workflow.jobs.items() if job.state == HELD}
    for each in workflow.problems.values():
        its_code, its_subcode = each.evidence.get("hold_code"), each.evidence.get("hold_subcode")
        differs = its_code not in (None, code) or (subcode and its_subcode not in (None, subcode))
        if each.key == problem.key or (differs and each.resolution is None):
            for key in each.jobs:
                others.pop(key, None)
    if excluded := constraint(key for key in others if key not in problem.jobs):
        terms.append(f"({excluded}) == false")  # an interactive shell may expand a "!"
    return as_option(" && ".join(terms)) if scope else None
