import shutil
from pathlib import Path

import msgspec
import pytest

from condorwatch.errors import InputError
from condorwatch.producers.shipper.offsets import FINISHED_LOGS_KEPT, SavedOffsets

SAMPLES = Path(__file__).parent / "state-1"
DESTINATION = "AK3mQ0pXT9uVb7c1Zr5sYw/condorwatch.transitions/6f1c2a4e-83b5-4d07-9c1e-5a7b0d3f8e21"


def saved(folder, offsets, source="ap1", destination="here"):
    state = SavedOffsets(folder, source, destination)
    state.advance(offsets, set)
    state.close()
    return state.path


def reopened(folder, source="ap1", destination="here"):
    state = SavedOffsets(folder, source, destination)
    state.close()
    return state.offsets


def test_the_first_release_s_state_opens_whole(tmp_path):
    (sample,) = SAMPLES.iterdir()
    shutil.copy(sample, tmp_path)
    offsets = reopened(tmp_path, "ap1.example.org", DESTINATION)
    assert offsets == msgspec.json.decode(sample.read_bytes())["offsets"]
    assert len(offsets) == 3


def test_each_source_and_destination_has_its_own(tmp_path):
    saved(tmp_path, {"log": 7})
    assert reopened(tmp_path) == {"log": 7}
    assert reopened(tmp_path, source="ap2") == reopened(tmp_path, destination="there") == {}


def test_state_cut_at_any_byte_means_sending_again(tmp_path, caplog):
    path = saved(tmp_path, {"log": 1234})
    whole = path.read_bytes()
    for damaged in [*(whole[:n] for n in range(len(whole))), whole.replace(b":1,", b":2,")]:
        path.write_bytes(damaged)
        assert reopened(tmp_path) == {}
    assert "the logs are sent again" in caplog.text


def test_a_full_disk_keeps_the_old_state_and_is_said_once(tmp_path, caplog):
    draft = saved(tmp_path, {"log": 1}).with_suffix(".new")
    draft.symlink_to("/dev/full")
    state = SavedOffsets(tmp_path, "ap1", "here")
    for offset in (2, 3):
        state.advance({"log": offset}, set)
        state.save()
    assert state.failing
    assert caplog.text.count("No space left") == 1
    assert msgspec.json.decode(state.path.read_bytes())["offsets"] == {"log": 1}
    draft.unlink()
    state.close()
    assert reopened(tmp_path) == {"log": 3}


def test_state_deleted_while_running_is_written_again(tmp_path):
    state = SavedOffsets(tmp_path / "ship", "ap1", "here")
    state.advance({"old": 1}, set)
    state.save()
    shutil.rmtree(tmp_path / "ship")
    state.advance({"new": 2}, set)
    state.close()
    assert reopened(tmp_path / "ship") == {"old": 1, "new": 2}


def test_a_second_shipper_is_refused_until_the_first_ends(tmp_path):
    first = SavedOffsets(tmp_path, "ap1", "here")
    with pytest.raises(InputError, match="already running as ap1"):
        SavedOffsets(tmp_path, "ap1", "here")
    first.close()
    assert reopened(tmp_path) == {}


def test_a_state_folder_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--state-dir"):
        SavedOffsets(tmp_path / "file" / "ship", "ap1", "here")


def test_only_the_oldest_finished_logs_are_forgotten(tmp_path):
    state = SavedOffsets(tmp_path, "ap1", "here")
    state.advance({str(n): n for n in range(FINISHED_LOGS_KEPT + 3)}, lambda: {"0"})
    state.close()
    assert [name in state.offsets for name in "0123"] == [True, False, False, True]
