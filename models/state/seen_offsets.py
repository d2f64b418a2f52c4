"""How far each log has been applied, so that a resend counts once."""

from typing import Final

from msgspec import Struct

GENERATION_SIZE: Final = 5000  # logs; every checkpoint stores the current table whole
KEPT_GENERATIONS: Final = 10  # this many are kept however old they are
KEPT_S: Final = 14 * 86400  # younger ones are kept however many there are


class Generation(Struct):
    """A full table of offsets. It never changes again, so it is stored only once."""

    number: int
    closed: float
    offsets: dict[str, int]


class SeenOffsets:
    """The last applied offset of each log, in a current table and older generations."""

    def __init__(self, current: dict[str, int], closed: list[Generation]) -> None:
        self.current = current
        self.closed = closed

    def lookup(self, log: str, clock: float) -> int:
        """Copies a log's offset into `current` and returns it. A new log has the offset -1."""
        seen = (each.offsets[log] for each in reversed(self.closed) if log in each.offsets)
        applied = next(seen, -1)
        if len(self.current) >= GENERATION_SIZE:
            number = self.closed[-1].number + 1 if self.closed else 0
            self.closed.append(Generation(number, clock, self.current.copy()))
            self.current.clear()
            while len(self.closed) > KEPT_GENERATIONS and self.closed[0].closed < clock - KEPT_S:
                del self.closed[0]
        self.current[log] = applied
        return applied
