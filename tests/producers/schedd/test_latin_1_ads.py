"""Discovery finds the files of a job whose ad has bytes that are not UTF-8."""

import os

import pytest

from condorwatch.producers.formats.job_ads import read_listing
from condorwatch.producers.schedd.workflow_of_ad import path_in

classad2 = pytest.importorskip("classad2")

from condorwatch.producers.schedd.history import HistoryReader  # noqa: E402
from condorwatch.producers.submit.catalog import Catalog  # noqa: E402


def from_history(folder):
    ad = b'ClusterId = 1\nProcId = 0\nJobStatus = 4\nIwd = "%s"\nErr = "\xe8.err"\n*** \n'
    (file := folder.parent / "history").write_bytes(ad % os.fsencode(folder))
    return next(HistoryReader(file, ["ClusterId", "ProcId", "JobStatus", "Iwd", "Err"], 0).read())


def from_listing(folder):
    ad = b'[{"ClusterId": 1, "ProcId": 0, "JobStatus": 4, "Iwd": "%s", "Err": "\xe8.err"}]'
    return read_listing(ad % os.fsencode(folder), 0).ads[0]


@pytest.mark.parametrize("read", [from_history, from_listing])
def test_an_ad_names_the_real_files(tmp_path, read):
    (folder := tmp_path / os.fsdecode(b"donn\xe9es")).mkdir()
    ad, error = read(folder), str(folder / os.fsdecode(b"\xe8.err"))
    assert path_in(ad, "Err") == error
    assert Catalog().from_ad(ad, None).files("1.0").error == (error,)
