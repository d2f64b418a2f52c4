"""A user plants secrets, and links to root's files. None is in what root's shipper sends."""

import json
import os
import re
import subprocess

from condorwatch.broker.reader import read_topic
from condorwatch.schema.transitions import Transition, encode_batch
from condorwatch.settings.kafka import KafkaSettings
from tests.support.log_writing import START, event, life, timestamp, write
from tests.support.needs import need

USER = 61001
ERRORS = {
    "url": "curl: (22) The requested URL returned error: 403 https://s.test/a?Signature=SECRET1",
    "trace": "+ run --key SECRET2",
    "usage": "run: error: unrecognized arguments: --db SECRET3",
    "header": "ERROR: Authorization: Bearer SECRET4abcdef",
}
SUBMIT = """executable = https://s.test/prog?sig=a/SECRET5
arguments = --x SECRET6
environment = "A=SECRET7"
error = $(JOB).err
queue
"""
HOLD = "Failed to execute '/bin/x' with arguments SECRET8: (errno=2: 'No such file or directory')"
GRID = f"""027 (050.000.000) {timestamp(1)} Job submitted to grid resource
    GridResource: arc https://me:SECRET9@ce.test
    GridJobId: arc https://ce.test/job?token=SECRET10
...
"""
AD = {"ClusterId": 50, "ProcId": 0, "JobStatus": 5, "QDate": START, "ServerTime": START + 99}


def plant(folder):
    private, run = folder / "private", folder / "run"
    write(private, {"err": "Error: SECRET11\n", "log": life("77.0", 0, "SECRET12")})
    write(private, {"dag": "JOB hidden a.sub\nCATEGORY hidden SECRET13\n"})
    for file in private.iterdir():
        file.chmod(0o600)
    nodes = [*ERRORS, "link", "hard", "fifo", "hidden"]
    dag = "".join(f'JOB {node} a.sub\nVARS {node} key="SECRET14"\n' for node in nodes[:-1])
    hold = event("hold", "50.0", 2).replace("via condor_hold (by user alice)", HOLD)
    write(run, {f"{node}.err": f"{line}\n" for node, line in ERRORS.items()})
    write(run, {
        "a.dag": f"{dag}INCLUDE {private}/dag\n",
        "a.sub": SUBMIT,
        "a.dag.nodes.log": "".join(life(f"{n}.0", n, at, "fail") for n, at in enumerate(nodes, 1)),
        "grid.log": event("submit", "50.0", 0) + GRID + hold,
        "queue.json": json.dumps([AD | {"Args": "SECRET15", "Environment": "A=SECRET16"}]),
    })  # fmt: skip
    (run / "link.err").symlink_to(private / "err")
    (run / "link.log").symlink_to(private / "log")
    os.mkfifo(run / "fifo.err")
    subprocess.run(["chown", "-hR", str(USER), run], check=True)
    os.link(private / "err", run / "hard.err")
    os.link(private / "log", run / "hard.log")
    return run


def test_nothing_planted_reaches_the_topic_or_a_report(tmp_path, spawn, brokers, prefix):
    need(os.geteuid() == 0, "root, to make another user's files")
    run, page = plant(tmp_path), tmp_path / "page.html"
    ship = spawn("ship", run, "--once", "--brokers", brokers, "--prefix", prefix)
    scan = spawn("scan", run, "--json", "--html", page)
    assert (ship.wait(120), scan.wait(120)) == (0, 1)
    records = read_topic(KafkaSettings(brokers=brokers), f"{prefix}.transitions")
    sent = "".join(record.value.decode() for record in records)
    assert "returned error: 403" in sent and "ce.test" in sent and "--db" in sent
    assert re.findall(r"SECRET\d+", sent + ship.output + scan.output + page.read_text()) == []


def test_a_users_link_does_not_open_roots_export(tmp_path, spawn):
    need(os.geteuid() == 0, "root, to make another user's files")
    export, link = tmp_path / "export.jsonl", tmp_path / "link.log"
    export.write_bytes(encode_batch("ap1", [Transition(START, "fault", reason="SECRET1")]))
    export.chmod(0o600)
    link.symlink_to(export)
    os.lchown(link, USER, USER)
    direct, linked = spawn("events", export), spawn("events", link)
    assert (direct.wait(60), linked.wait(60)) == (0, 2)
    assert "SECRET1" in direct.output and "Permission denied" in linked.output
