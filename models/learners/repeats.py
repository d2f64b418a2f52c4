"""What the same node, arguments or host gave the last few times."""

from condorwatch.caches import drop_older_half
from condorwatch.models.learners.learner import Learner
from condorwatch.models.learners.statistics import ranked


class Repeats(Learner):
    """River's rolling median for each key. One odd value does not move it, and a change does.

    Parameters
    ----------
    window
        How many values of a key are remembered.
    capacity
        The most keys. Those that have gone unused for longest are forgotten first.

    Examples
    --------
    >>> model = Repeats()
    >>> for seconds in [60, 600, 62]:
    ...     model.update("align_007", seconds)
    >>> model.get("align_007")
    62.0
    >>> model.get("align_008") is None
    True
    """

    def __init__(self, window: int = 3, capacity: int = 10_000) -> None:
        self.window = window
        self.capacity = capacity
        self.recent: dict[str, list[float]] = {}

    def update(self, key: str, x: float) -> None:
        values = self.recent.pop(key, None)
        if values is None:
            drop_older_half(self.recent, self.capacity)
            values = []
        elif len(values) == self.window:
            del values[0]
        values.append(x)
        self.recent[key] = values

    def forget(self, key: str) -> None:
        del self.recent[key]

    def get(self, key: str, at_least: int = 1) -> float | None:
        """The lower median, if the key has `at_least` values."""
        values = self.recent.get(key)
        if values is None or len(values) < at_least:
            return None
        return ranked(values, (len(values) - 1) // 2)
