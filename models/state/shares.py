"""Tables of totals by name, of a bounded size."""

from collections.abc import Iterable
from typing import Final, TypeVar

from msgspec.structs import asdict, replace

from condorwatch.schema.totals import Share, Totals

MOST_NAMES: Final = 100  # in one table, which every checkpoint of its workflow stores
OTHERS: Final = ""
DIGITS: Final = 5  # of an hour; a second is 0.00028
_FIGURES: Final = Totals.__struct_fields__

Summed = TypeVar("Summed", bound=Totals)


def share_named(shares: dict[str, Share], name: str, went_wrong: bool) -> Share:
    """In a full table, a name with which something went wrong displaces one that has no example."""
    if (share := shares.get(name)) is not None:
        return share
    if len(shares) < MOST_NAMES:
        return shares.setdefault(name, Share(name=name))
    others = shares.get(OTHERS) or shares.setdefault(OTHERS, Share())
    healthy = (each.name for each in shares.values() if each.name and not each.example)
    if went_wrong and (displaced := next(healthy, None)):
        shares[OTHERS] = summed(others, [shares.pop(displaced)])
        return shares.setdefault(name, Share(name=name))
    return others


def summed(first: Summed, others: Iterable[Totals]) -> Summed:
    """A copy of `first`, with the figures of the others added."""
    every = [first, *others]
    return replace(first, **{name: sum(getattr(each, name) for each in every) for name in _FIGURES})


def rounded(totals: Summed) -> Summed:
    """A copy for publishing. Each 0 is the default object, which the JSON leaves out."""
    values = {name: value for name, value in asdict(totals).items() if value}
    values |= {name: round(value, DIGITS) for name, value in values.items() if type(value) is float}
    return type(totals)(**values)


def listed(shares: dict[str, Share], most: int) -> list[Share]:
    """The greatest losses first. Those past `most` are summed in one share without a name."""
    named = sorted(
        (each for each in shares.values() if each.name),
        key=lambda each: (not each.example, -each.slot_hours_lost, -each.slot_hours, each.name),
    )
    if named[most:] or OTHERS in shares:
        named[most:] = [summed(shares.get(OTHERS) or Share(), named[most:])]
    return [rounded(each) for each in named]
