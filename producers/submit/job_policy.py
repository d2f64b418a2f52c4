"""The part of a submit description that says what HTCondor does after a hold or an exit."""

import re
from typing import Final, NamedTuple

from condorwatch.producers.submit.expressions import MAX_EXPRESSION, names_in
from condorwatch.producers.submit.macros import Macros

_RELEASE: Final = ("periodic_release", "+periodicrelease")
_REMOVE: Final = ("on_exit_remove", "+onexitremove")
_RETRIES: Final = ("max_retries", "+jobmaxretries", "retry_until")
_CHECKPOINTS: Final = ("checkpoint_exit_code", "+successcheckpointexitcode")
_TRANSFER: Final = ("when_to_transfer_output", "+whentotransferoutput")
_MEMORY: Final = ("request_memory", "+requestmemory")
_MOST_CONSTANTS: Final = 32  # bounds what one description keeps; real policies use a few
_AMOUNT: Final = re.compile(r"[\d.*+() ]*+(?:[KMGT]i?B?)?", re.IGNORECASE)
# HTCondor keeps changing these, so the value in a description or in an earlier ad is out of date.
_CHANGING: Final = re.compile(
    r"num|remote|last|cumulative|committed|exit|hold|vacate|job(?:run|status)|request"
    r"|.*(?:usage|size|date|status|time)$"
)


class JobPolicy(NamedTuple):
    """ClassAd expressions, as text. One that is empty has HTCondor's default."""

    periodic_release: str = ""
    on_exit_remove: str = ""
    limited_retries: bool = False  # condor_submit has written on_exit_remove from max_retries
    checkpoints: bool = False  # it keeps its work when it is evicted
    growing_request: bool = False  # its memory request depends on its earlier attempts
    constants: tuple[tuple[str, str], ...] = ()  # the job's own attributes that these refer to


_DEFAULT: Final = JobPolicy()


def policy_of(macros: Macros) -> JobPolicy | None:
    """None for the many jobs that have no policy, so that their events cost nothing more."""
    release, remove = macros.get(*_RELEASE), macros.get(*_REMOVE)
    policy = JobPolicy(
        periodic_release="" if release.lower() == "false" else release[: MAX_EXPRESSION + 1],
        on_exit_remove="" if remove.lower() == "true" else remove[: MAX_EXPRESSION + 1],
        limited_retries=bool(macros.get(*_RETRIES)),
        checkpoints=bool(macros.get(*_CHECKPOINTS)) or "evict" in macros.get(*_TRANSFER).lower(),
    )
    if policy == _DEFAULT:
        return None
    return policy._replace(
        growing_request=not _AMOUNT.fullmatch(macros.get(*_MEMORY)),
        constants=_constants(macros, f"{policy.periodic_release} {policy.on_exit_remove}"),
    )


def _constants(macros: Macros, expressions: str) -> tuple[tuple[str, str], ...]:
    found: dict[str, str] = {}
    names = names_in(expressions)
    while names and len(found) < _MOST_CONSTANTS:
        name = names.pop()
        if name not in found and not _CHANGING.match(name):
            value = macros.get(f"+{name}")
            if 0 < len(value) <= MAX_EXPRESSION:
                found[name] = value
                names += names_in(value)
    return tuple(found.items())
