"""Writes a sample of what this release stores. `python -m tests.stored.write`

Run it for each release that changes a format, and keep the older folders as they are.
"""

import base64
import gzip
import json
import shutil
import tempfile
from pathlib import Path

import msgspec

from condorwatch.broker.topics import Topics
from condorwatch.producers.collector import Collector
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import to_datetime
from condorwatch.schema.transitions import encode_batch
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.logs import LogSettings
from condorwatch.streams.checkpoints import CheckpointWriter, TopicIdentity
from condorwatch.streams.engines import SourceEngines
from condorwatch.streams.processor import InputRecord
from condorwatch.streams.site.processor import SiteProcessor
from condorwatch.streams.site.reports import SCHEMA, SourceHeartbeats
from condorwatch.version import VERSION
from tests.support.runs import RUNS

# The run that each source ships. Two have the same bad host, for a site incident.
SOURCES = {"ap1": "one-slow-job", "ap2": "black-hole", "ap3": "black-hole"}
SENT_AT = 1_800_000_000.0
SETTINGS = Settings(detection=DetectionSettings(min_delay=0))  # the runs last minutes
TOPICS = Topics(Settings().kafka.prefix)


def batches(source, run):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(RUNS / "recorded" / run, Path(folder, run))
        collector = Collector([Path(folder, run)], Settings(logs=LogSettings(timezone="UTC")))
        stream = [each for transitions in collector.read_all() for each in transitions]
        size = len(stream) // 10 + 1
        for start in range(0, len(stream), size):
            value = encode_batch(source, stream[start : start + size])
            # The same job under two names would count as one party to the incident.
            value = value.replace(b'"job":"', b'"job":"' + source[-1].encode())
            yield value.replace(folder.encode(), b"/home/runs")


def checkpoint(processor, offset):
    writes = CheckpointWriter(0, TopicIdentity("sample", 1), []).plan(
        offset, processor.dump_changes(offset)
    )
    entries = writes.pieces | writes.manifest
    return [
        json.dumps([key, base64.b64encode(value).decode()]).encode()
        for key, value in entries.items()
    ]


class KeptArchive:
    """Keeps what a worker would write to the runs and snapshots topics."""

    def __init__(self):
        self.runs, self.snapshots = [], []

    def add_run(self, row):
        self.runs.append(msgspec.json.encode(row))

    def add_snapshot(self, snapshot):
        self.snapshots.append(msgspec.json.encode(snapshot))


def main():
    sent, archive = [], KeptArchive()
    processors = [
        SourceEngines(SETTINGS, lambda *record: sent.append(record), archive),
        SiteProcessor(SETTINGS, lambda *record: sent.append(record)),
    ]
    turns = zip(*(list(batches(*each)) for each in SOURCES.items()), strict=True)
    values = [value for turn in turns for value in turn]
    files = {"transitions": values}
    for offset, value in enumerate(values):
        if offset == len(values) // 2:
            files["checkpoint"] = checkpoint(processors[0], offset)
        # A day later, so that the second half begins with a snapshot of each source.
        sent_at = SENT_AT - 86400 * (offset < len(values) // 2)
        key = json.loads(value)["source"].encode()
        processors[0].feed(InputRecord(offset, key, value, sent_at))
        processors[0].send_statuses()

    reports = [value for topic, _, value in sent if topic == TOPICS.site]
    reports += [
        msgspec.json.encode(SourceHeartbeats(SCHEMA, SENT_AT + 5 * n, {"ap1": SENT_AT}))
        for n in range(30)
    ]
    for offset, value in enumerate(reports):
        processors[1].feed(InputRecord(offset, b"site", value, SENT_AT))
    files |= {"site": reports, "site-checkpoint": checkpoint(processors[1], len(reports))}
    for name in ("alerts", "workflows", "sources"):
        files[name] = [value for topic, _, value in sent if topic == getattr(TOPICS, name)]
    now = to_datetime(SENT_AT)
    known = Acknowledgement(alert="a1", severity="warning", by="bob", note="n", time=now, until=now)
    files |= {"runs": archive.runs, "snapshots": archive.snapshots}
    files["acknowledgements"] = [msgspec.json.encode(known)]

    folder = Path(__file__).parent / VERSION
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(b"\n".join(lines), mtime=0))


if __name__ == "__main__":
    main()
