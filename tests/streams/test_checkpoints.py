import random

import pytest

from condorwatch.errors import InputError
from condorwatch.streams.checkpoints import (
    PIECE_BYTES,
    CheckpointWriter,
    TopicIdentity,
    newest_checkpoint,
    pack,
)

IDENTITY = TopicIdentity("topic", 4)


def packed(parts):
    return {name: part and pack(part) for name, part in parts.items()}


def steps(writes):
    return [*writes.pieces.items(), *writes.manifest.items(), *writes.deletions.items()]


def apply(table, entries):
    for key, value in entries:
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value


def take_over(table):
    found = newest_checkpoint(table)
    writer = CheckpointWriter(0, IDENTITY, found.segments if found else [])
    writer.begin_ownership(table)
    return writer, found.manifest.offset if found else 0


def changes_at(offset):
    """What the record before this offset changes: the same for every owner."""
    chance = random.Random(offset)
    names = chance.sample(range(30), 3)
    return {f"part{n}": chance.randbytes(chance.choice([9, 900])) if n % 7 else None for n in names}


def state_at(offset):
    state = {}
    for each in range(1, offset + 1):
        apply(state, changes_at(each).items())
    return state


@pytest.mark.parametrize("seed", range(20))
def test_a_checkpoint_survives_kills_and_owners_that_write_on_after_being_replaced(seed):
    chance, table, owners, reached = random.Random(seed), {}, [], 0

    def writes_of(writer, offset):
        while True:
            offset += 1
            yield from steps(writer.plan(offset, packed(changes_at(offset))))

    for _ in range(300):
        if not owners or chance.random() < 0.08:
            owners = [*owners[-2:], writes_of(*take_over(table))]
        apply(table, [next(chance.choice(owners))])
        found = newest_checkpoint(table)
        assert found or not reached
        if found:
            reached = found.manifest.offset
            assert dict(found.parts()) == state_at(reached)


def test_a_large_state_is_cut_into_pieces_and_not_written_again_while_it_rests():
    table, writer = {}, CheckpointWriter(0, IDENTITY, [])
    large = random.Random(1).randbytes(3 * PIECE_BYTES)
    apply(table, steps(writer.plan(1, {"large": pack(large)})))
    assert max(map(len, table.values())) == PIECE_BYTES

    for offset in range(2, 300):
        writes = writer.plan(offset, {f"small{offset}": pack(b"{}")})
        assert sum(map(len, writes.pieces.values())) < 10_000
        apply(table, steps(writes))
    assert len(table) < 15
    parts = dict(newest_checkpoint(table).parts())
    assert (parts["large"], len(parts)) == (large, 299)


def test_a_new_owner_clears_away_what_earlier_ones_left():
    table, writer = {"0/dead/7-0/0": b"half a checkpoint"}, CheckpointWriter(0, IDENTITY, [])
    apply(table, steps(writer.plan(1, packed({"a": b"1", "b": b"2"}))))
    before = set(table)
    apply(table, steps(take_over(table)[0].plan(2, {"b": None})))
    assert not before & set(table)
    assert dict(newest_checkpoint(table).parts()) == {"a": b"1"}


def test_a_later_format_is_refused():
    with pytest.raises(InputError, match="upgrade this worker"):
        newest_checkpoint({"0/owner/manifest": b'{"schema": 2, "layout": "new"}'})
