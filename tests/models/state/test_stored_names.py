"""Renaming a stored key or field would silently replace its value with the default."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

from condorwatch.models.detectors import DETECTORS
from condorwatch.models.state.memory import MEMORY_TYPES, Memory
from condorwatch.models.state.seen_offsets import Generation
from condorwatch.models.state.store import Source, Store
from condorwatch.models.state.structs import Owner, Workflow
from condorwatch.settings import Settings
from condorwatch.streams.engines import SourceEngines
from tests.models.alerts.test_merged_alerts import read_sample
from tests.stored.test_stored import RELEASES, checkpoint

# What `stored_names` gives for the structs of release 0.1.0, and that release's detectors.
RELEASED = json.loads(Path(__file__).with_name("names-0.1.0.json").read_text())


def stored_names(info, path):
    """Yields the path of each value in a type's JSON form, with its type."""
    yield f"{path}: {type(info).__name__}"
    if isinstance(info, inspect.StructType) and ".models." in info.cls.__module__:
        for position, field in enumerate(info.fields):
            name = position if info.array_like else field.encode_name
            yield from stored_names(field.type, f"{path}.{name}")
    for inner in getattr(info, "types", ()):
        yield from stored_names(inner, path)
    if inner := getattr(info, "value_type", None) or getattr(info, "item_type", None):
        yield from stored_names(inner, f"{path}[]")


def test_every_released_key_and_field_is_still_declared():
    roots = {"source": Source, "workflow": Workflow, "owner": Owner, "marks": Generation}
    declared = {
        name
        for key, struct in (roots | MEMORY_TYPES).items()
        for name in stored_names(inspect.type_info(struct), key)
    }
    # These are learners now, which are stored as the same number.
    learners = {"Scores.usual: FloatType", "History.types[].cpu_share: FloatType"}
    assert set(RELEASED["fields"]) - declared <= learners
    assert set(RELEASED["detectors"]) <= {detector.name for detector in DETECTORS}


def lost_values(new, old, path):
    if path.endswith(".Outcomes.shift"):  # it is converted, as the learner's own test checks
        return
    if isinstance(old, dict):
        for key, value in old.items():
            yield from lost_values(new.get(key, "missing"), value, f"{path}.{key}")
    elif isinstance(old, list) and len(new) >= len(old):  # an array may have gained fields
        if "finished" in path:  # these are sets
            new, old = sorted(new), sorted(old)
        for position, value in enumerate(old):
            yield from lost_values(new[position], value, f"{path}.{position}")
    elif new != old:
        yield path


def samples():
    yield {name: part.encode() for name, part in read_sample()["parts"].items()}
    for release in RELEASES:
        yield from engine_parts(checkpoint(release, "checkpoint"))


def engine_parts(stored):
    """Yields each source's parts of a worker's checkpoint."""
    restored = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "load", lambda parts: restored.append(dict(parts)))
        engines = SourceEngines(Settings(), lambda *record: None)
        engines.restore(stored.parts(), stored.manifest.offset)
    assert restored
    return restored


def test_every_value_of_the_samples_is_decoded_and_stored_again(monkeypatch):
    for parts in samples():
        store = Store.load(parts)
        for holder in (*store.workflows.values(), *store.owners.values()):
            for key in list(holder.memory):
                struct = MEMORY_TYPES[key]
                monkeypatch.delitem(MEMORY_TYPES, key)
                assert isinstance(Memory(key, struct).of(holder), struct)
        for owner in store.owners:
            store.note_owner(owner)
        again = store.dump(set(store.workflows), bytes)
        for name, part in parts.items():
            new = json.loads(again[name])
            if name.startswith("workflow/"):  # most nodes are no longer stored, but rebuilt
                new["content"]["nodes"] = store.workflows[new["content"]["id"]].nodes
            assert list(lost_values(new, json.loads(part), name)) == []


def test_a_repeated_memory_key_is_refused():
    with pytest.raises(ValueError, match="History is already used"):
        Memory("History", msgspec.Struct)
