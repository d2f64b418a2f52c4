"""The rule for an event that appears in several logs: which are copies, and which log to trust."""

from collections.abc import Sequence
from typing import Final

from condorwatch.schema.transitions import Role, Transition

# Event logs are written as things happen. The others report them later, and in less detail.
SECOND_HAND: Final = (Role.QUEUE, Role.DAGMAN)
MOST_TRUSTED_FIRST: Final = (Role.NODES, Role.JOB, Role.GLOBAL, *SECOND_HAND)
KNOWN_TO_DAGMAN: Final = (Role.NODES, Role.DAGMAN)  # the logs that DAGMan reads or writes

_RANK: Final = {role: rank for rank, role in enumerate(MOST_TRUSTED_FIRST)}


class DuplicateFilter:
    """Recognises copies by counting: a job's second start is the same event in each kind of log."""

    def __init__(self) -> None:
        self._by_role: dict[tuple[str, str | None, str, str], int] = {}
        self._most: dict[tuple[str, str | None, str], int] = {}

    def is_first(self, transition: Transition) -> bool:
        key = transition.workflow, transition.job or transition.node, transition.event
        in_role = (*key, transition.role)
        self._by_role[in_role] = count = self._by_role.get(in_role, 0) + 1
        if count <= self._most.get(key, 0):
            return False
        self._most[key] = count
        return True


def without_copies(transitions: Sequence[Transition]) -> list[Transition]:
    """Each event once, from the most trusted log that has it, in the order given."""
    ranked = sorted(transitions, key=lambda each: _RANK.get(each.role, len(_RANK)))
    kept = set(map(id, filter(DuplicateFilter().is_first, ranked)))
    return [each for each in transitions if id(each) in kept]
