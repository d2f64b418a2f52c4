"""The samples that not every release has: statuses, runs, acknowledgements and snapshots."""

import json
from pathlib import Path

import msgspec
import pytest

from condorwatch.broker.snapshots import CompressedParts
from condorwatch.models.engine import Engine
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import SourceStatus, WorkflowStatus
from condorwatch.schema.transitions import decode_batch
from condorwatch.streams.snapshots import Snapshot
from tests.stored.test_stored import holds, lines
from tests.stored.write import SETTINGS

KINDS = {
    "workflows": WorkflowStatus,
    "sources": SourceStatus,
    "runs": RunRow,
    "acknowledgements": Acknowledgement,
}


def releases_with(name):
    return sorted(each.parent for each in Path(__file__).parent.glob(f"*/{name}.jsonl.gz"))


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for name in KINDS for release in releases_with(name)]
)
def test_records_lose_no_field(release, name):
    values = lines(release, name)
    assert values
    for value in values:
        rewritten = msgspec.json.encode(msgspec.json.decode(value, type=KINDS[name]))
        assert holds(json.loads(rewritten), json.loads(value))


@pytest.mark.parametrize("release", releases_with("snapshots"), ids=lambda folder: folder.name)
def test_a_replay_from_a_snapshot_ends_with_the_same_counts(release):
    header, parts = msgspec.json.decode(lines(release, "snapshots")[-1], type=Snapshot)
    resumed = Engine.restore(header.source, SETTINGS.detection, CompressedParts(parts))
    whole = Engine(header.source, SETTINGS.detection)
    for offset, batch in enumerate(map(decode_batch, lines(release, "transitions"))):
        if batch.source == header.source:
            for engine in (whole, resumed) if offset >= header.offset else (whole,):
                engine.process(batch.transitions)
    counts = [[each.counts for each in engine.take_statuses()] for engine in (resumed, whole)]
    assert header.offset > 3
    assert counts[0] == counts[1] != []
