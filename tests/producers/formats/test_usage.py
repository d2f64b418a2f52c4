"""What an attempt used, from text, XML and JSON events, job ads and Kickstart records."""

import math
import re

import pytest

from condorwatch.producers.formats.eventlog import usage_table
from condorwatch.producers.formats.job_ad_state import JobAdState, end_of, hold_of
from condorwatch.producers.formats.usage import with_reason
from condorwatch.schema.transitions import Resources, Usage, decode_batch, encode_batch
from tests.producers.formats.test_event_reader import LOGS, event, json_event, read
from tests.support.log_writing import scan, workflows
from tests.support.runs import RUNS

ENDED = """Job terminated.
\t(1) Normal termination (return value 0)
\t\tUsr 0 00:00:23, Sys 0 00:00:07  -  Run Remote Usage
\t212  -  Run Bytes Sent By Job
\t5000  -  Run Bytes Received By Job
\t999  -  Total Bytes Sent By Job
\t9999  -  Total Bytes Received By Job
"""
GPU_TABLE = """\tPartitionable Resources :    Usage  Request Allocated Assigned
\t   Cpus                 :     1.50        4         4
\t   Disk (KB)            :  2049        4096      8192
\t   Gpus (Average)       :     0           2         2 "GPU-1,GPU-2"
\t   GpusMemory (MB)      :   257
\t   Memory (MB)          :  1919        4000      4096"""
GPU_ATTRIBUTES = {
    "CpusUsage": 1.503,
    "RequestCpus": 4,
    "Cpus": 4,
    "SentBytes": 212.0,
    "ReceivedBytes": 5e3,
    "DiskUsage": 2049,
    "RequestDisk": 4096,
    "Disk": 8192,
    "GpusMemoryUsage": 257,
    "GpusAverageUsage": 0.0,
    "RequestGpus": 2,
    "Gpus": 2,
    "MemoryUsage": 1919,
    "RequestMemory": 4000,
    "Memory": 4096,
}
GPU_USAGE = Usage(
    1919, 3, 1.5, 212, 5000, Resources(4000, 4, 4, 2), Resources(4096, 8, 4, 2), 0, 257
)
START = event(1, "Job executing on host: <192.0.2.1:9618>")


def at(minute, number, text):
    return event(number, text, timestamp=f"2024-03-02 10:{minute:02}:00")


def sample(minute, megabytes):
    return at(minute, 6, f"Image size of job updated: 9\n\t{megabytes}  -  MemoryUsage of job (MB)")


def xml_event(number, **attributes):
    attributes |= {"EventTypeNumber": number, "EventTime": "2024-03-02T10:00:00"}
    tags = {int: "i", float: "r", str: "s"}
    lines = [
        f'    <a n="{name}"><{tags[type(value)]}>{value}</{tags[type(value)]}></a>\n'
        for name, value in (attributes | {"Cluster": 7, "Proc": 0}).items()
    ]
    return f"<c>\n{''.join(lines)}</c>\n".encode()


def test_it_agrees_with_the_bindings_on_every_recorded_log():
    htcondor = pytest.importorskip("htcondor2")
    compared = 0
    for log in LOGS:
        ads = [ad for ad in htcondor.JobEventLog(str(log)).events(0) if ad.type == 5]
        ends = [t for t in read(log.read_bytes()) if t.event in ("succeeded", "failed")]
        for end, ad in zip(ends, ads, strict=True):
            assert end.usage.sent_bytes == ad["SentBytes"]
            assert end.usage.received_bytes == ad["ReceivedBytes"]
            if ad.get("MemoryUsage"):
                assert end.usage.memory_mb == ad["MemoryUsage"]
                assert end.usage.disk_mb == math.ceil(ad["DiskUsage"] / 1024)
                assert end.usage.requested.memory_mb == ad["RequestMemory"]
                assert end.usage.allocated.memory_mb == ad["Memory"]
                compared += 1
    assert compared > 500


def test_the_usual_layout_reads_as_any_other():
    bodies = [each for log in LOGS for each in log.read_bytes().split(b"\n...\n")]
    tables = [each for each in bodies if b"Partitionable" in each]
    assert len(tables) > 500
    for body in tables:
        assert usage_table.read_usage(body) == usage_table.read_usage(body.replace(b"\n", b"\r\n"))


@pytest.mark.parametrize(
    "written",
    [event(5, ENDED + GPU_TABLE), json_event(5, **GPU_ATTRIBUTES), xml_event(5, **GPU_ATTRIBUTES)],
)
def test_each_format_gives_the_same_figures(written):
    assert read(written)[0].usage == GPU_USAGE


def test_a_blank_cell_does_not_shift_the_others():
    table = """\tPartitionable Resources :    Usage  Request Allocated
\t   Cpus                 :                 1         1
\t   Disk (KB)            :     1024               2048
\t   GPUs                 :                           0
\t   Memory (MB)          :               512       640"""
    usage = read(event(5, ENDED + table))[0].usage
    assert usage == Usage(None, 1, None, 212, 5000, Resources(512, None, 1), Resources(640, 2, 1))


def test_an_old_table_has_no_allocation():
    table = "\tPartitionable Resources :    Usage  Request\n\t   Memory (MB)          :  70  512"
    usage = read(event(5, ENDED + table))[0].usage
    assert (usage.memory_mb, usage.requested, usage.allocated) == (70, Resources(512), None)


@pytest.mark.parametrize("bad", [-1, 1e300, "/Expr(x)/", [1]])
def test_a_figure_that_a_worker_would_refuse_is_unknown(bad):
    (end,) = read(json_event(5, **dict.fromkeys(GPU_ATTRIBUTES, bad)))
    assert end.usage is None


def test_a_glidein_names_its_site():
    named = 'Job executing on host: <192.0.2.1:9618>\n\tGLIDEIN_ResourceName = "North-CE1"'
    for written in (
        event(1, named),
        json_event(1, ExecuteProps={"GLIDEIN_ResourceName": "North-CE1"}),
        xml_event(1, GLIDEIN_Site="North-CE1"),
    ):
        assert read(written)[0].site == "North-CE1"
    assert read(event(1, named.replace("North-CE1", "Unknown")))[0].site is None


def test_a_sample_is_sent_only_when_it_tells_something_new():
    sizes = {1: 900, 5: 1000, 10: 1400, 15: 1500, 20: 1600}
    data = START + b"".join(sample(*each) for each in sizes.items())
    for cuts in ((), range(0, len(data), 50)):
        assert [each.usage.memory_mb for each in read(data, cuts)[1:]] == [1000, 1500]
    assert read(sample(5, 1000)) == []


def test_a_hold_has_the_peak_sample_of_its_own_attempt():
    hold, release = at(3, 12, "Job was held.\n\tvia condor_hold"), at(3, 13, "Job was released.")
    found = read(START + sample(1, 900) + sample(2, 800) + hold + release + hold)
    assert [each.usage for each in found if each.event == "held"] == [Usage(900), None]


@pytest.mark.parametrize(("minute", "wanted"), [(2, GPU_USAGE), (9, None)])
def test_a_hold_repeats_an_eviction_just_before_it(minute, wanted):
    eviction = at(2, 4, ENDED + GPU_TABLE)
    assert read(START + eviction + at(minute, 12, "Job was held."))[-1].usage == wanted


@pytest.mark.parametrize(
    ("reason", "wanted"),
    [
        (
            "Error from slot1@disk7: Job has gone over memory limit of 512 megabytes. "
            "Peak usage: 600 megabytes.",
            Usage(600, allocated=Resources(512)),
        ),
        (
            "Job has gone over cgroup memory limit of 512 megabytes. Last measured usage: 4 MB.",
            Usage(100, allocated=Resources(512)),
        ),
        (
            "Memory limit exceeded: requested 2GB, used 2.5GB",
            Usage(2560, allocated=Resources(2048)),
        ),
        ("Disk usage of 3 GiB is too high", Usage(100, 3072)),
        ("GPU memory usage: 40 GB", Usage(100)),
        ("memory usage exceeded request_memory", Usage(100)),
    ],
)
def test_a_reason_adds_its_figures(reason, wanted):
    assert with_reason(Usage(100), reason) == wanted


def job_ad(**more):
    usual = {"ClusterId": 7, "ProcId": 0, "JobStatus": 4, "JobCurrentStartDate": 1000}
    sizes = {"ResidentSetSize": 250_000, "ResidentSetSize_RAW": 204_800, "RequestMemory": 512}
    return usual | sizes | {"BytesSent": 212.0, "BytesRecvd": 5000.0, "NumShadowStarts": 1} | more


def test_an_ad_gives_its_latest_attempt():
    times = {"TransferInQueued": 1000, "TransferInStarted": 1030, "TransferInFinished": 1034}
    earlier = {"TransferOutStarted": 500, "TransferOutFinished": 600}
    assert end_of(job_ad(**times, **earlier), 2000).usage == Usage(
        200, None, None, 212, 5000, Resources(512), transfer_queue_seconds=30, transfer_seconds=4
    )
    assert end_of(job_ad(NumShadowStarts=2), 2000).usage.sent_bytes is None
    assert hold_of(job_ad(JobCurrentStartDate=None), 2000).usage is None


def test_an_ad_names_its_site_and_survives_odd_figures():
    odd = {"DiskUsage": -5, "RequestCpus": "many", "CpusUsage": float("nan"), "BytesSent": 1e99}
    ad = job_ad(NumJobStarts=1, MachineAttrGLIDEIN_ResourceName0="North-CE1", **odd)
    found = list(JobAdState().resume(ad, 2000))
    assert [each.site for each in found] == [None, "North-CE1", None]
    assert decode_batch(encode_batch("s", found)).transitions == found


def test_kickstart_gives_the_peak_that_sampling_missed():
    folder = RUNS / "recorded/healthy-pegasus"
    record = (folder / "00/00/stats_ID0000002.out.000").read_text()
    peak = math.ceil(int(re.search(r"maxrss: (\d+)", record)[1]) / 1024)
    ends = [t for t in scan(folder) if t.node == "stats_ID0000002" and t.event == "succeeded"]
    assert ends
    assert all(each.usage.memory_mb >= peak for each in ends)
    assert [each.usage.memory_mb for each in ends if each.role == "dagman"] == [peak]


def test_a_dagman_out_tells_whether_memory_can_be_retried():
    (about,) = workflows(scan(RUNS / "recorded/segfault/samples.dag.dagman.out")).values()
    assert about.has_memory_retries is False
