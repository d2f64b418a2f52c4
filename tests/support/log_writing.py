"""Small logs for the collector's tests."""

import time
from collections import Counter

from condorwatch.producers.collector import Collector
from condorwatch.settings import Settings
from condorwatch.settings.logs import LogSettings

START = 1_767_600_000
SETTINGS = Settings(logs=LogSettings(timezone="UTC"))
ISO, YEARLESS, DEBUG = "%Y-%m-%d %H:%M:%S", "%m/%d %H:%M:%S", "%m/%d/%y %H:%M:%S"
BOOKKEEPING = {"workflow", "tick", "closed"}
_TEXTS = {
    "submit": (0, "Job submitted from host: <192.0.2.1:9618>"),
    "run": (1, "Job executing on host: <192.0.2.2:9618?alias=wn1>"),
    "evict": (4, "Job was evicted."),
    "end": (5, "Job terminated.\n\t(1) Normal termination (return value 0)"),
    "fail": (5, "Job terminated.\n\t(1) Normal termination (return value 1)"),
    "size": (6, "Image size of job updated: 10"),
    "remove": (9, "Job was aborted.\n\tvia condor_rm (by user alice)"),
    "hold": (12, "Job was held.\n\tvia condor_hold (by user alice)\n\tCode 1 Subcode 0"),
    "release": (13, "Job was released.\n\ttoken=abcdef0123456789abcdef"),
}


def timestamp(at, form=ISO):
    return time.strftime(form, time.gmtime(START + at))


def event(what, job, at, node=None, form=ISO):
    number, text = _TEXTS[what]
    cluster, proc = map(int, job.split("."))
    note = f"\n    DAG Node: {node}" if node else ""
    return f"{number:03} ({cluster:03}.{proc:03}.000) {timestamp(at, form)} {text}{note}\n...\n"


def life(job, at, node=None, end="end", form=ISO):
    steps = [("submit", 0, node), ("run", 1, None), (end, 2, None)]
    return "".join(event(what, job, at + delay, name, form) for what, delay, name in steps)


def dagman_out(job, at, node):
    return (
        f"{timestamp(at, DEBUG)} ** condor_scheduniv_exec.1.0 (CONDOR_DAGMAN) STARTING UP\n"
        f"{timestamp(at, DEBUG)} Event: ULOG_SUBMIT for HTCondor Node {node} ({job}.0)\n"
    )


def global_header(sequence, size=0):
    text = f"Global JobLog: ctime=1 id=ap1.{sequence} sequence={sequence} size={size}"
    return f"008 (000.000.000) {timestamp(0)} {text:200}\n...\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def scan(*paths, **options):
    found = [each for part in Collector(paths, SETTINGS, **options).read_all() for each in part]
    declared = Counter()
    for each in found:
        declared[each.workflow] += each.event == "workflow"
        assert not each.workflow or declared[each.workflow], f"{each} was not declared"
    return found


def told(transitions):
    return [(each.event, each.job) for each in transitions if each.event not in BOOKKEEPING]


def workflows(transitions):
    return {each.workflow: each.about for each in transitions if each.about}


def offsets_of(transitions):
    return {each.log: each.offset for each in transitions if each.log}
