"""What a hold's alert says when its jobs passed a limit, and the commands that raise it."""

from typing import Any, Final

from condorwatch.models.alerts.commands import as_option, at_schedd, constraint
from condorwatch.models.alerts.requests import (
    MEMORY,
    JobLimit,
    kill_of,
    limit_of,
    longer_duration,
    passed_limit,
    request_of,
)
from condorwatch.models.detectors.resource_mismatch.totals import ResourceTotals, totals_of_type
from condorwatch.models.learners.memory_use import after_kill
from condorwatch.models.state.structs import IDLE, Job, Problem, Workflow
from condorwatch.schema.transitions import Transition
from condorwatch.sizes import size
from condorwatch.text import plural
from condorwatch.usage_text import exact_size

# Idle jobs are raised too once this share of their type's jobs has met the limit. Below it, the
# larger request would cost the many more than a hold costs the few.
LIKELY_SHARE: Final = 0.2
FIRST_IDLE_JOBS: Final = 50  # so many fit in a constraint, however their ids are scattered


def limit_evidence(workflow: Workflow, job: Job, hold: Transition) -> dict[str, Any]:
    """The amounts of one held attempt. `raise_to` is in the unit of the job attribute."""
    limit = limit_of(hold)
    if limit and not limit.submit_command:
        return {"raise_to": longer_duration(hold, job.facts.run_limit)}
    if (kill := kill_of(hold, job.facts)) is None:
        return {}
    needed = max(kill.used_mb, _totals(workflow, job.facts.type, kill.limit).largest)
    return {
        "used_mb": round(kill.used_mb),
        "requested_mb": round(kill.requested_mb),
        "raise_to": after_kill(kill.limit_mb, needed) * kill.limit.per_mb,
    }


def limit_in(problem: Problem) -> JobLimit | None:
    """`problem` has its current evidence."""
    evidence = problem.evidence
    words = f"{evidence.get('line')} {evidence.get('rule_advice')}"
    return passed_limit(problem.cause, evidence.get("hold_code"), words)


def describe_amounts(problem: Problem) -> str:
    """Such as " (used 310 MB, requested 128 MB)", for the job that needs most."""
    worst = _neediest(problem)
    used, requested = worst.get("used_mb", 0), worst.get("requested_mb")
    if not requested:
        return ""
    if used > requested:
        most = "up to " if len(problem.jobs) > 1 else ""
        return f" (used {most}{size(used)}, requested {size(requested)})"
    sample = f"; last seen using {size(used)}" if used else ""
    return f" (requested {size(requested)}{sample})"


def raise_and_release(
    workflow: Workflow, problem: Problem, limit: JobLimit, jobs: str, them: str
) -> tuple[str, str] | None:
    """The advice that leads up to the command, and the command, if the amounts are known."""
    worst = _neediest(problem)
    if not (value := worst.get("raise_to")):
        return None
    steps = [f"condor_qedit {jobs} {limit.attribute} {value}", f"condor_release {jobs}"]
    advice = f"To go on now, allow {value:,} {limit.unit} and release {them}"
    if limit.submit_command:
        amount = exact_size(value // limit.per_mb)
        advice = f"For later jobs, set {limit.submit_command} = {amount}. "
        idle = _idle_alike(workflow, problem, limit, worst.get("requested_mb", 0))
        for some in (idle, idle[:FIRST_IDLE_JOBS]) if idle else ():
            if chosen := as_option(f"{limit.attribute} < {value} && ({constraint(some)})"):
                # This comes last, since it fails if all those jobs have left the queue by then.
                steps.append(f"condor_qedit {chosen} {limit.attribute} {value}")
                which = "it" if len(idle) == 1 else "them"
                which = which if some is idle else f"the first {len(some)}"
                advice += (
                    f"{plural(len(idle), 'idle job')} of this type may meet the same limit, so"
                    f" the command raises {which} too. "
                )
                break
        advice += f"To go on now, raise the request to {amount} and release {them}"
    return advice, " && ".join(at_schedd(workflow, step) for step in steps)


def threatens_idle_jobs(workflow: Workflow, job_type: str, limit: JobLimit) -> bool:
    totals = _totals(workflow, job_type, limit)
    return totals.killed > 0 and totals.killed >= LIKELY_SHARE * (totals.killed + totals.jobs)


def _idle_alike(workflow: Workflow, problem: Problem, limit: JobLimit, requested: int) -> list[str]:
    """The idle jobs of the type that are not known to ask for more than the held one."""
    job_type = problem.evidence["type"]
    if not (workflow.counts.idle and threatens_idle_jobs(workflow, job_type, limit)):
        return []
    return [
        job.id
        for job in workflow.jobs.values()
        if job.state == IDLE
        and job.facts.type == job_type
        and problem.cause not in job.causes  # it was held too, and has been dealt with
        and request_of(job.facts.requests, limit) <= requested
    ]


def _totals(workflow: Workflow, job_type: str, limit: JobLimit) -> ResourceTotals:
    if (totals := totals_of_type(workflow, job_type)) is None:
        return ResourceTotals()
    return totals.memory if limit == MEMORY else totals.disk


def _neediest(problem: Problem) -> dict[str, Any]:
    return max(
        (each.extra or {} for each in problem.attempts.values()),
        key=lambda extra: (extra.get("raise_to", 0), extra.get("used_mb", 0)),
        default={},
    )
