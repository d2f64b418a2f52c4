"""Detectors' state, stored in a workflow or an owner under an explicit key."""

from typing import Any, Final, Generic, TypeVar

import msgspec

from condorwatch.models.state.forgetting import Learned, Sweep
from condorwatch.models.state.structs import Owner, Workflow

Content = TypeVar("Content", bound=msgspec.Struct)

MEMORY_TYPES: Final[dict[str, type[msgspec.Struct]]] = {}  # by key


class Memory(Generic[Content]):
    """Declares one piece of state. Checkpoints hold its key and field names, so never change them.

    The struct may contain JSON values with finite numbers, other structs, and learners that have
    `to_state()` and the class method `from_state(state)`. In an owner, it must be `Learned`.
    """

    def __init__(self, key: str, struct: type[Content]) -> None:
        if key in MEMORY_TYPES:
            raise ValueError(f"The memory key {key} is already used by {MEMORY_TYPES[key]}.")
        self.key = key
        self._struct = MEMORY_TYPES[key] = struct

    def of(self, holder: Workflow | Owner) -> Content:
        """Returns the holder's state, which is created or decoded on first use."""
        found = holder.memory.get(self.key)
        if type(found) is not self._struct:
            found = holder.memory[self.key] = (
                self._struct() if found is None else _load(found, self._struct)
            )
        return found

    def get(self, holder: Workflow | Owner) -> Content | None:
        """Returns the holder's state without creating it, for state that few holders have."""
        return self.of(holder) if self.key in holder.memory else None

    def forget(self, holder: Workflow | Owner) -> None:
        holder.memory.pop(self.key, None)


def forget_unused(holder: Workflow | Owner, sweep: Sweep) -> None:
    """Sweeps each of the holder's `Learned` memories, and drops those that are left empty."""
    for key, found in list(holder.memory.items()):
        struct = MEMORY_TYPES.get(key)
        if struct and issubclass(struct, Learned):
            holder.memory[key] = learned = found if type(found) is struct else _load(found, struct)
            if not learned.forget_unused(sweep):
                del holder.memory[key]


def _load(text: msgspec.Raw, struct: type[Content]) -> Content:
    return msgspec.json.decode(text, type=struct, dec_hook=_load_learner)


def _load_learner(learner_type: Any, state: object) -> object:
    return learner_type.from_state(state)
