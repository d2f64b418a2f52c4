"""Stored transitions as JSON Lines, which `scan` accepts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from condorwatch.broker.reader import Record
from condorwatch.consumers.alerts.filters import Filter, Period
from condorwatch.errors import InputError
from condorwatch.schema.transitions import Event, Transition, decode_batch, encode_batch

_OF_THE_SOURCE = (Event.TICK, Event.CLOSED, Event.RETIRED, Event.EXPIRED)


def export_lines(
    records: Iterable[tuple[str, Record]], wanted: Filter, period: Period
) -> Iterator[bytes]:
    """Choosing owners or workflows leaves out everyone else's, but keeps sub-DAGs and the clock."""
    everything = not (wanted.owners or wanted.workflows)
    chosen: set[tuple[str, str]] = set()
    begun: set[str] = set()  # sources that have had more than their clock to show

    def keeps(source: str, each: Transition) -> bool:
        if each.event == Event.WORKFLOW and (about := each.about):
            if wanted.fits_work(about.owner, about) or (source, about.parent) in chosen:
                chosen.add((source, about.id))
            return (source, about.id) in chosen and each.time <= period.end
        clock = each.event in _OF_THE_SOURCE and source in begun
        return (everything or clock or (source, each.workflow) in chosen) and each.time in period

    for source, record in records:
        with suppress(ValueError):  # the engine skips such a record too
            batch = decode_batch(record.value or b"", record.timestamp / 1000)
            kept = []
            for each in batch.transitions if batch.source == source else ():
                if keeps(source, each):
                    begun.add(source)
                    kept.append(each)
            if kept:
                yield encode_batch(source, kept) + b"\n"
    if not begun:
        raise InputError("There are no transitions to export; check the times and filters.")
