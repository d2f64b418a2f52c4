import gzip
import json
import shutil

import pytest

from condorwatch.producers.collector import Collector
from condorwatch.producers.formats.job_ads import read_listing, recognises
from condorwatch.settings import Settings
from condorwatch.settings.logs import LogSettings
from tests.support.lines import NOON
from tests.support.runs import RUNS

SETTINGS = Settings(logs=LogSettings(timezone="UTC"))


def from_queue(folder, at=None):
    stream = [t for part in Collector([folder], SETTINGS, at=at).read_all() for t in part]
    return [t for t in stream if t.role == "queue" or t.event == "fault"]


def gist(folder, at=None):
    return [(t.event, t.node) for t in from_queue(folder, at)]


def copy(run, tmp_path):
    return shutil.copytree(RUNS / "recorded" / run, tmp_path / "run")


def edit_listings(folder, change):
    for file in (folder / "condor_q").iterdir():
        file.write_text(json.dumps(change(json.loads(file.read_text()))))


def ad(status=1, time=0, **more):
    usual = {"ClusterId": 7, "ProcId": 0, "Owner": "ada", "Iwd": "/absent", "Cmd": "/bin/fold"}
    return usual | {"JobStatus": status, "QDate": NOON, "ServerTime": NOON + time, **more}


def alone(tmp_path, *ads):
    for number, each in enumerate(ads):
        (tmp_path / f"{number}.json").write_text(json.dumps([each]))
    return from_queue(tmp_path)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("lost-log-redirected", [("vanished", "sortbam_003")]),
        ("never-matches", [("observed", "callvars_001")]),
        ("stalled", []),
        ("duplicate-wrapper", []),
        ("url-503", []),
    ],
)
def test_it_tells_only_what_the_logs_have_not(run, expected, tmp_path):
    assert gist(copy(run, tmp_path)) == expected


def test_a_listing_after_the_clock_is_left_out(tmp_path):
    assert gist(copy("lost-log-redirected", tmp_path), at=1798902070) == []


def test_a_listing_without_the_dagman_says_nothing_of_absence(tmp_path):
    folder = copy("lost-log-redirected", tmp_path)
    edit_listings(folder, lambda ads: [a for a in ads if "DAGNodeName" in a] + [ad()])
    assert gist(folder) == []


def test_a_listing_of_a_namesake_dag_says_nothing(tmp_path):
    folder = copy("lost-log-redirected", tmp_path)
    edit_listings(folder, lambda ads: [a | {"ClusterId": 5000} for a in ads[:1]])
    assert gist(folder) == []


def test_a_second_job_of_a_node_that_only_the_queue_has(tmp_path):
    folder = copy("duplicate-manual", tmp_path)
    (folder / "workflow.log").unlink()
    assert gist(folder)[0] == ("submitted", "trim_004")


def test_a_compressed_listing_reads_the_same(tmp_path):
    folder = copy("lost-log-redirected", tmp_path)
    for file in list((folder / "condor_q").iterdir()):
        file.with_suffix(".json.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert gist(folder) == [("vanished", "sortbam_003")]


def test_a_listing_that_is_cut_short_is_reported(tmp_path):
    folder = copy("never-matches", tmp_path)
    file = next((folder / "condor_q").iterdir())
    file.write_bytes(file.read_bytes()[:4000])
    (fault,) = from_queue(folder)
    assert fault.detail["subject"] == str(file)


def test_a_listing_without_job_ids_is_reported(tmp_path):
    assert [t.event for t in alone(tmp_path, {"JobStatus": 5})] == ["fault"]


def test_listings_alone_give_a_jobs_life(tmp_path):
    def entered(status, time, **more):
        return ad(status, time + 5, EnteredCurrentStatus=NOON + time, **more)

    run = {"RemoteHost": "slot1@wn1", "JobCurrentStartDate": NOON + 20, "NumJobStarts": 1}
    again = run | {"JobCurrentStartDate": NOON + 50, "NumJobStarts": 2}
    found = alone(
        tmp_path,
        entered(5, 10, HoldReason="via condor_hold (by user ada)", HoldReasonCode=1),
        entered(2, 20, **run),
        entered(2, 20, **run),
        entered(1, 40, **run),
        entered(4, 60, **again, ExitBySignal=True, ExitSignal=11),
        entered(4, 60, **again, ExitBySignal=True, ExitSignal=11),
    )
    assert [(t.event, t.time - NOON) for t in found] == [
        ("submitted", 0),
        ("held", 10),
        ("released", 20),
        ("started", 20),
        ("evicted", 40),
        ("started", 50),
        ("failed", 60),
    ]
    assert (found[0].facts.type, found[3].host) == ("fold", "wn1")
    assert (found[1].diagnosis.cause, found[-1].diagnosis.cause) == ("user", "signal")


def test_cpu_use_is_told_now_and_then_once_the_ad_can_be_trusted(tmp_path):
    running = {"EnteredCurrentStatus": NOON, "JobUniverse": 5, "RemoteUserCpu": 4.0}
    found = alone(tmp_path, *[ad(2, 300 * n, **running) for n in range(10)])
    assert [(t.time - NOON, t.cpu) for t in found if t.event == "observed"] == [
        (1200, 4),
        (2400, 4),
    ]


def test_a_missing_exit_code_is_not_success(tmp_path):
    assert alone(tmp_path, ad(4))[-1].event == "failed"


@pytest.mark.parametrize("value", [None, -1, 1e300, "/Expr(x)/", "a\0b", [], {}, True])
def test_attributes_of_the_wrong_type_break_nothing(tmp_path, value):
    names = "QDate Owner Iwd Cmd UserLog DAGNodeName DAGManJobId DAGManNodesLog HoldReason"
    names += " HoldReasonCode NumJobStarts EnteredCurrentStatus RemoteHost ServerTime"
    assert alone(tmp_path, ad(5) | dict.fromkeys(names.split(), value))[-1].event == "held"


def test_a_listing_as_an_editor_saves_it():
    data = b"\xef\xbb\xbf" + json.dumps([ad(), {"ProcId": 1}], indent=1).encode()
    data = data.replace(b"\n", b"\r\n").replace(b"fold", b"f\xf6ld")
    assert recognises(data)
    snapshot = read_listing(data, 0)
    assert (snapshot.time, len(snapshot.ads)) == (NOON, 1)
    assert not recognises(b'[{"name": "sample"}]')
