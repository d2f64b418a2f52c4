"""How long a hold is left to a release policy, and what its alert says of that."""

from typing import Final

from condorwatch.schema.transitions import Plan, PolicyVerdict
from condorwatch.text import duration

POLICY_INTERVAL_S: Final = 120  # the schedd evaluates periodic expressions about once a minute


def patience(verdict: PolicyVerdict | None, min_delay: float) -> float:
    """The seconds for which a hold is no warning. One that lasts longer was not released."""
    if verdict is None or verdict.plan not in (Plan.RELEASE, Plan.UNKNOWN):
        return 0.0
    if verdict.plan == Plan.UNKNOWN:
        return min_delay
    return verdict.after + max(min_delay, POLICY_INTERVAL_S)


def is_futile(verdict: PolicyVerdict | None, min_delay: float) -> bool:
    """Such a job is idle or running much of the time, so it is reported as bouncing."""
    return bool(verdict and verdict.futile_for and verdict.futile_for >= min_delay)


def release_note(verdict: PolicyVerdict | None) -> str | None:
    if verdict is None:
        return None
    if verdict.futile_for:
        return (
            f"Its release policy has retried it for {duration(verdict.futile_for)}, and it was"
            " held for the same reason each time."
        )
    if verdict.plan == Plan.RELEASE:
        when = f" within about {duration(verdict.after)} of the hold" if verdict.after else ""
        policy = "The site's SYSTEM_PERIODIC_RELEASE" if verdict.by_site else "Its periodic_release"
        return f"{policy} should release it{when}."
    if verdict.plan == Plan.NO_RELEASE:
        return "Its periodic_release has run out, or does not cover this hold."
    return "It has a release policy, which may release it."
