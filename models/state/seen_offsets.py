"""How far each log has been applied, so that a resend counts once."""

from typing import Final

from msgspec import Struct

GENERATION_SIZE: Final = 5000
KEPT_GENERATIONS: Final = 10  # however old they are
KEPT_S: Final = 14 * 86400  # however many there are


class Generation(Struct):
    """Never changed once closed, so it is stored once."""

    number: int
    closed: float
    offsets: dict[str, int]


class SeenOffsets:
    def __init__(self, current: dict[str, int], closed: list[Generation]) -> None:
        self.current = current
        self.closed = closed

    def revive(self, log: str, clock: float) -> int:
        """The mark of a log that `current` lacks: -1 if it is new."""
        marks = (each.offsets[log] for each in reversed(self.closed) if log in each.offsets)
        mark = next(marks, -1)
        if len(self.current) >= GENERATION_SIZE:
            number = self.closed[-1].number + 1 if self.closed else 0
            self.closed.append(Generation(number, clock, self.current.copy()))
            self.current.clear()
            while len(self.closed) > KEPT_GENERATIONS and self.closed[0].closed < clock - KEPT_S:
                del self.closed[0]
        self.current[log] = mark
        return mark
