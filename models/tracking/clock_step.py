"""Moves what is under way to the new time when the shipper reports a step of its clock.

Jobs then keep their ages, and deadlines their distance, so a step raises no alert and delays none.
"""

from typing import Any, Final

from msgspec import Raw, Struct, json
from msgspec.structs import astuple, replace

from condorwatch.models.state.store import Store
from condorwatch.schema.transitions import JobFacts, Transition, WorkflowFacts

_TIMELESS: Final = frozenset((str, int, bool, JobFacts, WorkflowFacts))  # skipped, for speed


def follow_step(store: Store, event: Transition) -> list[str]:
    """Returns the ids of the workflows that it moved. Their timers must then be ordered anew."""
    source, by = store.source, (event.detail or {}).get("by")
    gap = event.time - source.clock
    if not isinstance(by, int | float) or not abs(gap - by) < abs(gap):
        return []  # the source is in the new time already, so this is a repeat
    mover = _Mover(source.clock, round(by))  # whole seconds keep equal timestamps equal
    source.clock, source.tick = mover.moved(source.clock), mover.moved(source.tick)
    # A run that is over has been recorded, under an id that comes from its start.
    over = {key for key, each in store.workflows.items() if each.run_over}
    source.ahead = sorted({*source.ahead, *over}) if by < 0 else source.ahead
    moved = [key for key in store.workflows if key not in over]
    for key in moved:
        mover.moved(store.workflows[key]).windows.move(by)
    for name, owner in store.owners.items():
        mover.moved(owner)
        store.note_owner(name)
    return moved


class _Mover:
    """Adds seconds to every timestamp in some state, so that no detector has to know of steps.

    A timestamp is a float within a factor of two of the clock. Durations are far smaller, and a
    sum of bytes or hours that happens to be so large is changed by only a tiny share.
    """

    def __init__(self, clock: float, seconds: int) -> None:
        self._clock = clock
        self._seconds = seconds
        self._visited: set[int] = set()  # a job or a list may be reachable in two ways

    def moved(self, value: Any) -> Any:
        """Changes what is mutable in place, and returns a copy of anything else."""
        match value:
            case float() if self._clock / 2 < value < self._clock * 2:
                return max(value + self._seconds, 1.0)
            case Raw():
                return Raw(self._moved_json(value))
            case tuple():
                return getattr(value, "_make", tuple)(map(self.moved, value))
            case Struct() if value.__struct_config__.frozen or isinstance(value, Transition):
                return replace(value, **self._moved_fields(value))
            case Struct() | list() | dict() if id(value) not in self._visited:
                self._visited.add(id(value))
                self._move_contents(value)
            case _ if hasattr(value, "to_state"):
                return self._moved_learner(value)
        return value

    def _moved_learner(self, learner: Any) -> Any:
        return learner.from_state(json.decode(self._moved_json(json.encode(learner.to_state()))))

    def _moved_json(self, text: bytes | Raw) -> bytes:
        # It takes a mover of its own, because the ids of short-lived objects are used again.
        return json.encode(_Mover(self._clock, self._seconds).moved(json.decode(text)))

    def _move_contents(self, value: Struct | list[Any] | dict[Any, Any]) -> None:
        if isinstance(value, list):
            value[:] = map(self.moved, value)
        elif isinstance(value, dict):
            value.update({key: self.moved(each) for key, each in value.items()})
        else:
            for name, each in self._moved_fields(value).items():
                setattr(value, name, each)

    def _moved_fields(self, value: Struct) -> dict[str, Any]:
        fields = zip(value.__struct_fields__, astuple(value), strict=True)
        return {
            name: self.moved(each) for name, each in fields if each and type(each) not in _TIMELESS
        }
