import pytest

pytest.importorskip("classad2")

from condorwatch.producers.schedd.history import HistoryReader

ATTRIBUTES = ["ClusterId", "ProcId", "JobStatus", "EnteredCurrentStatus", "Err"]


def record(cluster, left=100, err=b"e"):
    head = b"ClusterId = %d\nProcId = 0\nJobStatus = 4\nEnteredCurrentStatus = %d\n" % (
        cluster,
        left,
    )
    return head + b'Environment = "KEY=1"\nErr = "%s"\n*** Offset = 0 ProcId = 0\n' % err


def clusters(history):
    return [ad["ClusterId"] for ad in history.read()]


def test_each_ad_comes_once_through_rotations(tmp_path):
    file = tmp_path / "history"
    history = HistoryReader(file, ATTRIBUTES, since=50)
    assert clusters(history) == []
    file.write_bytes(record(1, left=10) + record(2) + record(3)[:30])
    assert clusters(history) == [2]
    with file.open("ab") as appended:
        appended.write(record(3)[30:])
    file.rename(tmp_path / "history.20260302T120000")
    (tmp_path / "history.20260302T120001").write_bytes(record(4))
    file.write_bytes(record(5))
    assert clusters(history) == [3, 4, 5]
    assert clusters(history) == []


def test_damage_costs_only_its_own_ad(tmp_path):
    file = tmp_path / "history"
    torn = record(2).replace(b'"e"', b'"e')
    file.write_bytes(record(1, err=b"caf\xe9") + torn + record(3, err=b"x" * 10**6) + record(4))
    ads = list(HistoryReader(file, ATTRIBUTES, since=0).read())
    assert {1, 3, 4} <= {ad["ClusterId"] for ad in ads}
    assert ads[0]["Err"] == r"caf\xe9"
    assert not any("Environment" in ad for ad in ads)
