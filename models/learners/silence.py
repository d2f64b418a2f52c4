"""How long a workflow may go without progress."""

from typing import Self

from river import base

from condorwatch.models.learners.statistics import ranked


class SilenceLimit(base.Estimator):
    """A multiple of the second longest recent silence, which River's `RollingQuantile` finds.

    Silences are heavy-tailed, so only the long ones tell anything. Taking the second longest
    keeps one outage from becoming normal; a silence that recurs does become normal.

    Parameters
    ----------
    floor
        Seconds below which no silence is abnormal.
    margin
        How many times the usual long silence is too long.
    window
        How many silences above `floor / margin` are remembered.

    Examples
    --------
    >>> silence = SilenceLimit()
    >>> silence.learn_one(5000)
    >>> silence.limit
    180
    >>> for seconds in (600, 640, 20):
    ...     silence.learn_one(seconds)
    >>> silence.limit
    1920.0
    """

    def __init__(self, floor: float = 180, margin: float = 3, window: int = 32) -> None:
        self.floor = floor
        self.margin = margin
        self.window = window
        self.silences: list[float] = []

    @property
    def usual(self) -> float:
        return ranked(self.silences, len(self.silences) - 2) if len(self.silences) > 1 else 0

    @property
    def limit(self) -> float:
        return max(self.floor, self.margin * self.usual)

    def learn_one(self, x: float) -> None:
        if x * self.margin > self.floor:
            self.silences = [*self.silences[1 - self.window :], x]

    def to_state(self) -> list[float]:
        return [self.floor, self.margin, self.window, *self.silences]

    @classmethod
    def from_state(cls, state: list[float]) -> Self:
        new = cls(state[0], state[1], int(state[2]))
        new.silences = list(state[3:])
        return new
