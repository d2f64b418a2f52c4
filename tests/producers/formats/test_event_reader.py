"""The event log reader: against HTCondor's own, in any cut, and under damage."""

import json
import random
from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import pytest

from condorwatch.producers.formats.eventlog.reader import MAX_EVENT, EventLogReader
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.schema.transitions import decode_batch, encode_batch
from tests.support.runs import RUNS

NOW = 1_830_000_000
LOGS = sorted(RUNS.glob("recorded/**/*.log"))
SAMPLES = {
    "text": RUNS / "recorded/bouncing-requeued",
    "json": RUNS / "recorded/exit-code-json-log",
    "xml": RUNS / "recorded/exit-code-xml-log",
}
SAMPLES = {
    name: max(folder.glob("*.log"), key=lambda p: p.stat().st_size).read_bytes()
    for name, folder in SAMPLES.items()
}
ENDS = {"text": b"\n...\n", "json": b"\n}\n", "xml": b"\n</c>\n"}


def read(data, cuts=()):
    reader = EventLogReader("log", "job", TimestampParser(UTC, NOW))
    found, offset = [], 0
    for cut, final in [*((cut, False) for cut in sorted(cuts)), (len(data), True)]:
        transitions, used = reader.read(data[offset:cut], offset, final)
        found += transitions
        offset += used
    assert all(a.offset < b.offset for a, b in pairwise(found))
    assert reader.damaged == sum(each.event == "fault" for each in found)
    assert decode_batch(encode_batch("s", found)).transitions == found
    return found


def content(transitions):
    return [msgspec.structs.replace(t, offset=0) for t in transitions if t.event != "fault"]


def event(number, text, job="7.0.0", timestamp="2024-03-02 10:00:00"):
    return f"{number:03} ({job}) {timestamp} {text}\n...\n".encode(errors="surrogateescape")


def expected_from(ad):
    names = {0: "submitted", 1: "started", 4: "evicted", 7: "evicted", 9: "removed", 12: "held"}
    names |= {13: "released", 21: "error", 26: "resource_down", 25: "resource_up"}
    number = ad["EventTypeNumber"]
    name = names.get(number)
    if number in (5, 16):
        name = ("post_" if number == 16 else "") + (
            "succeeded" if ad.get("ReturnValue") == 0 else "failed"
        )
    elif number == 40:
        name = {2: "staging_in", 5: "staging_out", 6: "staged_out"}.get(ad["Type"])
    if name is None:
        return None
    wanted = {"event": name, "job": f"{ad.cluster}.{ad.proc}"}
    pairs = {"exit_code": "ReturnValue", "signal": "TerminatedBySignal", "slot": "SlotName"}
    if number == 12:
        pairs |= {"reason": "HoldReason", "code": "HoldReasonCode", "subcode": "HoldReasonSubCode"}
    wanted |= {ours: ad[theirs] for ours, theirs in pairs.items() if theirs in ad}
    if ad.get("LogNotes", "").startswith("DAG Node: "):
        wanted["node"] = ad["LogNotes"].removeprefix("DAG Node: ")
    return wanted


def test_it_agrees_with_the_bindings_on_every_recorded_log():
    htcondor = pytest.importorskip("htcondor2")
    compared = 0
    for log in LOGS:
        ads = list(htcondor.JobEventLog(str(log)).events(0))
        theirs = [(ad, wanted) for ad in ads if (wanted := expected_from(ad))]
        found = [each for each in read(log.read_bytes()) if each.event != "sampled"]
        for ours, (ad, wanted) in zip(found, theirs, strict=True):
            assert {name: getattr(ours, name) for name in wanted} == wanted, log
            assert f"{datetime.fromtimestamp(ours.time, UTC):%M:%S}" == ad["EventTime"][14:19]
            compared += 1
    assert compared > 5000


@pytest.mark.parametrize("name", SAMPLES)
def test_crlf_and_a_byte_order_mark_change_nothing(name):
    data = SAMPLES[name]
    odd = read(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    assert len(odd) == len(read(data))
    assert content(odd) == content(read(data))


def test_formats_may_alternate():
    parts = [SAMPLES[name] for name in ("xml", "text", "json", "text", "xml")]
    whole = read(b"".join(parts))
    assert [(t.event, t.job) for t in whole] == [(t.event, t.job) for p in parts for t in read(p)]


def test_json_events_of_one_line_each():
    records = SAMPLES["json"].replace(b"\n}\n", b"\n}\0").split(b"\0")[:-1]
    lines = "".join(json.dumps(json.loads(each)) + "\n" for each in records).encode()
    assert content(read(lines, range(0, len(lines), 97))) == content(read(SAMPLES["json"]))


def damage(chance, piece):
    cut = chance.randrange(1, len(piece) - 6)
    junk = bytes(chance.choice(b"ab \n\xff\x80(){") for _ in range(chance.randrange(1, 80)))
    return chance.choice([piece[:cut], piece[:cut] + bytes(300), b"x" + junk, bytes(len(piece))])


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_costs_only_the_damaged_event_in_any_cut(name):
    pieces = [each + ENDS[name] for each in SAMPLES[name].split(ENDS[name])[:-1]]
    for seed in range(150):
        chance = random.Random(seed)
        hit = set(chance.sample(range(len(pieces)), chance.randrange(4)))
        data = b"".join(damage(chance, p) if n in hit else p for n, p in enumerate(pieces))
        intact = b"".join(piece for n, piece in enumerate(pieces) if n not in hit)
        found = read(data)
        assert content(found) == content(read(intact)), seed
        assert bool(hit) == any(each.event == "fault" for each in found), seed
        cuts = chance.sample(range(len(data)), chance.choice([1, 10, 300]))
        assert read(data, cuts) == found, seed


def test_a_half_written_event_waits():
    data = event(12, "Job was held.\n\tno reason\n\tCode 1 Subcode 0")
    for cut in range(len(data) - 1):
        reader = EventLogReader("log", "job", TimestampParser(UTC, NOW))
        assert reader.read(data[:cut], 0, False) == ([], 0)
    assert [each.event for each in read(data[:-1])] == ["held"]


USAGE = "\t\tUsr 1 00:00:02, Sys 0 00:01:00  -  Run Remote Usage"


@pytest.mark.parametrize(
    ("number", "text", "wanted"),
    [
        (0, 'Job submitted\n    [ DAGNodeName = "größe"; X = "y" ]', {"node": "größe"}),
        (1, "Job executing on host: <192.0.2.1:96?alias=wn3.org&noUDP>", {"host": "wn3.org"}),
        (1, "Job executing on host: <[2001:db8::1]:96>", {"host": "2001:db8::1"}),
        (1, "Job executing on host: <192.0.2.1:9>\n\tSlotName: s1@g_1@n4", {"host": "n4"}),
        (2, "(1) Not linked", {"event": "error", "reason": "Not linked"}),
        (4, f"Job was evicted. Code 3 Subcode 4\n\t(0) CPU times\n{USAGE}\n\tReason: drained",
         {"event": "evicted", "reason": "drained", "code": 3, "subcode": 4, "cpu": 86462}),
        (4, f"Job was evicted.\n{USAGE}\n\t(1) Normal termination (return value 0)",
         {"event": "evicted", "exit_code": 0}),
        (5, "Job terminated.", {"event": "failed", "exit_code": None}),
        (5, "Job terminated.\n\t(0) Abnormal termination (signal 9)", {"signal": 9}),
        (7, "Shadow exception!\n\tno user\n\t0  -  Run Bytes Sent By Job",
         {"event": "evicted", "reason": "no user"}),
        (12, "Job was held.\n\tcaf\udce9 is shut\n\tCode 13 Subcode 2",
         {"reason": r"caf\xe9 is shut", "code": 13}),
        (12, "Job was held.\n\t404 - gone\n\tCode 3 Subcode 0", {"reason": "404 - gone"}),
        (16, "POST Script terminated.\n\t(0) Abnormal termination (signal 15)\n    DAG Node: a",
         {"event": "post_failed", "signal": 15, "node": "a"}),
        (21, "Error from starter on s2@wn5:\n\tno image",
         {"event": "error", "host": "wn5", "reason": "no image"}),
        (23, "Job reconnected to s2@wn5\n    startd address: <x>", {"slot": "s2@wn5"}),
        (24, "Job reconnection failed\n    gone\n    Can not", {"event": "evicted"}),
        (27, "Job submitted to grid\n    GridResource: batch pbs\n    GridJobId: 88",
         {"detail": {"resource": "batch pbs", "grid_job": "88"}}),
    ],
)  # fmt: skip
def test_what_an_event_says(number, text, wanted):
    [found] = read(event(number, text))
    assert {name: getattr(found, name) for name in wanted} == wanted


def test_what_is_no_job_gives_nothing():
    noop = "000.2147483647.001"
    data = event(0, "Job submitted", noop) + event(35, "Cluster submitted", "9.-01.000")
    data += event(12, "Job was held.", "9.-01.000") + event(28, "Job ad\nEventTypeNumber = 5")
    data += event(6, "Image size") + event(40, "Finished transferring input files")
    data += event(21, "Warning from starter on s@h:\n\tslow") + event(99, "Something new")
    assert read(data) == []
    [post] = read(event(16, "POST Script terminated.\n    DAG Node: a", noop))
    assert (post.job, post.node) == (None, "a")


@pytest.mark.parametrize("timestamp", ["10:00:20", "16:00:20", "04:30:20", "15:45:20", "16:00:20Z"])
def test_a_post_script_in_another_zone_does_not_move_the_clock(timestamp):
    data = event(5, "Job terminated.") + event(
        16, "POST Script", timestamp=f"2024-03-02 {timestamp}"
    )
    data += event(0, "Job submitted", timestamp="2024-03-02 10:00:30")
    times = [each.time for each in read(data)]
    assert [each - times[0] for each in times] == [0, 20, 30]


def test_an_endless_event_is_skipped_in_bounded_memory():
    reader = EventLogReader("log", "job", TimestampParser(UTC, NOW))
    rest, offset, found = b"", 0, []
    for data in [event(12, "Job was held.")[:-5], *[b"x" * 2**19] * 12, event(13, "Released")]:
        transitions, used = reader.read(rest + data, offset, False)
        rest, offset = (rest + data)[used:], offset + used
        found += transitions
        assert len(rest) <= 2 * MAX_EVENT
    assert [each.event for each in found] == ["fault", "released"]


@pytest.mark.parametrize("name", ["json", "xml"])
def test_a_torn_text_event_does_not_swallow_the_ads_after_it(name):
    data = event(27, "Job submitted")[:-9] + SAMPLES[name] + b"\tthe rest of something\n...\n"
    for cuts in ((), range(7, len(data), 61)):
        assert content(read(data, cuts)) == content(read(SAMPLES[name]))


def test_a_reason_may_hold_lines_that_look_like_the_end_of_an_ad():
    data = event(12, "Job was held.\n\t404: {\n}\n</c>\n{}\n\tCode 13 Subcode 256")
    assert [(each.event, each.code) for each in read(data, range(len(data)))] == [("held", 13)]


def test_the_end_of_a_torn_ad_is_not_looked_for_in_the_next_event():
    data = b'{\n  "EventTypeNumber": 6,\n  "Re' + event(12, "Job was held.\n\t{\n}\n\tmore")
    assert [each.event for each in read(data, range(len(data)))] == ["fault", "held"]


def json_event(number, **attributes):
    ad = {"EventTypeNumber": number, "EventTime": "2024-03-02T10:00:00", "Cluster": 7, "Proc": 0}
    return json.dumps(ad | attributes, indent=2).encode() + b"\n"


@pytest.mark.parametrize(
    "data",
    [
        event(37, "Job Materialization Paused\n\tbad row\n\tPauseCode 1", "7.-01.0")
        + event(38, "Job Materialization Resumed", "7.-01.0")
        + event(37, "Job Materialization Paused\n\tvia condor_hold (by user ada)", "7.-01.0")
        + event(36, "Cluster removed\n\tMaterialized 9 jobs from 3 items.\tComplete", "7.-01.0"),
        json_event(37, Proc=-1, Reason="bad row", PauseCode=1)
        + json_event(38, Proc=-1)
        + json_event(37, Proc=-1, Reason="via condor_hold (by user ada)")
        + json_event(36, Proc=-1, NextProcId=9, Completion=1),
    ],
)
def test_a_factorys_events_name_its_first_job(data):
    broken, resumed, held, ended = found = read(data)
    assert {each.job for each in found} == {"7.0"}
    assert (broken.event, broken.reason, broken.diagnosis) == ("factory_paused", "bad row", None)
    assert (resumed.event, held.diagnosis.cause) == ("factory_resumed", "user")
    assert (ended.event, ended.detail) == ("factory_ended", {"jobs": 9, "complete": True})


@pytest.mark.parametrize(
    ("word", "completion", "paused"),
    [("Paused", 2, True), ("Error -1", -1, True), ("Incomplete", 0, None)],
)
def test_a_factorys_end_says_whether_it_was_paused(word, completion, paused):
    text = event(36, f"Cluster removed\n\tMaterialized 9 jobs from 3 items.\t{word}", "7.-01.0")
    found = read(text + json_event(36, Proc=-1, NextProcId=9, Completion=completion))
    assert [each.detail.get("paused") for each in found] == [paused, paused]


def test_the_transfer_queue_is_told_from_the_transfer():
    titles = ("Entered queue to transfer", "Started transferring", "Finished transferring")
    text = [event(40, f"{title} {way} files") for way in ("input", "output") for title in titles]
    for events in (text, [json_event(40, Type=kind) for kind in range(1, 7)]):
        found = [each.event for each in read(b"".join(events))]
        assert found == ["queued_in", "staging_in", "queued_out", "staging_out", "staged_out"]


def test_a_parallel_job_starts_on_the_host_of_node_0():
    text = [event(14, f"Node {n} executing on host: <192.0.2.{n}:9618>") for n in (0, 1)]
    text.append(event(1, "Job executing on host: MPI_job"))
    ads = [
        json_event(14, MyType="NodeExecuteEvent", Node=n, ExecuteHost=f"<192.0.2.{n}:9618>")
        for n in (0, 1)
    ]
    ads.append(json_event(1, ExecuteHost="MPI_job"))
    for events in (text, ads):
        found = read(b"".join([*events, events[-1]]), cuts=[len(events[0])])
        assert [(t.event, t.host) for t in found] == [("started", "192.0.2.0"), ("started", None)]


def test_the_first_submission_names_the_schedd():
    address = "<192.0.2.1:9618?addrs=192.0.2.1-9618&alias=ap1.example.org&noUDP>"
    for one in (event(0, f"Job submitted from host: {address}"), json_event(0, SubmitHost=address)):
        assert [each.detail for each in read(one * 2)] == [{"schedd": "ap1.example.org"}, None]


def test_a_submission_never_takes_the_name_of_its_schedd_from_a_later_event():
    data = SAMPLES["text"].replace(b"submitted from", b"submitted", 1) + SAMPLES["text"]
    assert read(data) == read(data, cuts=[data.index(ENDS["text"]) + 5])
