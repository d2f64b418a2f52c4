"""A running 0.1.0 site is upgraded part by part, in the order that docs/deploy.md gives.

It uses only commands, topics and a webhook, so that it holds whatever becomes of the code.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from tests.support.needs import need
from tests.support.processes import wait_until
from tests.support.receivers import WebServer

RELEASE = "81e43ce"
SUBMITTED = "000", "Job submitted from host: <192.0.2.1:9618>"
STARTED = "001", "Job executing on host: <192.0.2.2:9618?alias=wn1>"
SUCCEEDED = "005", "Job terminated.\n\t(1) Normal termination (return value 0)"
RELEASED = "013", "Job was released.\n\tvia condor_release (by user alice)"
HELD = (
    "012",
    "Job was held.\n\tTransfer input files failure at access point ap1 while sending files to the "
    "execution point. Details: reading from file /data/ref.fa: (errno 2) No such file or directory"
    "\n\tCode 13 Subcode 2",
)


@pytest.fixture
def old_code(tmp_path):
    """`python -m condorwatch` runs 0.1.0 when this is its working directory."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "condorwatch", "models", "producers", "streams"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    need(archive.returncode == 0, f"the commit {RELEASE} in this checkout's history")
    (directory := tmp_path / "0.1.0").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=directory, check=True)
    where = [sys.executable, "-c", "import condorwatch; print(condorwatch.__file__)"]
    assert subprocess.check_output(where, cwd=directory, text=True).startswith(str(directory))
    return directory


class UpgradedSite:
    """Each cluster has a directory of its own, and is a workflow of its own."""

    def __init__(self, brokers, prefix, spawn, web, directory):
        self.brokers, self.prefix, self.spawn, self.web = brokers, prefix, spawn, web
        self.logs, self.config = directory / "logs", directory / "site.toml"
        self.logs.mkdir()
        self.config.write_text(f"""
            kafka = {{brokers = "{brokers}", prefix = "{prefix}", timeout = 60}}
            logs = {{timezone = "UTC"}}
            ship = {{name = "ap1"}}
            worker = {{checkpoint_interval = 1}}
            notify = {{webhook = "{web.url}", wait = 0, digest_window = 0}}
        """)

    def start(self, *arguments, code=None):
        return self.spawn(*arguments, "--config", self.config, cwd=code)

    def write(self, cluster, *events, proc=0):
        (directory := self.logs / f"run{cluster}").mkdir(exist_ok=True)
        timestamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
        with (directory / "jobs.log").open("a") as log:
            for number, text in events:
                log.write(f"{number} ({cluster:03}.{proc:03}.000) {timestamp} {text}\n...\n")

    def hold(self, cluster):
        self.write(cluster, SUBMITTED, HELD)
        wait_until(lambda: self.sent()[cluster])

    def release(self, cluster):
        self.write(cluster, RELEASED, STARTED, SUCCEEDED)
        wait_until(lambda: any(each["status"] == "resolved" for each in self.sent()[cluster]))

    def sent(self):
        """The records that the webhook got, by the cluster of their first job."""
        records = defaultdict(list)
        for alert in self.web.alerts:
            jobs = alert["jobs"]
            records[int(jobs[0]["job"].split(".")[0]) if jobs else None].append(alert)
        return records

    def wait_for_workers(self, count):
        name = f"{self.prefix}.workers"

        def joined():
            group = admin.describe_groups([name])[name]
            return group["group_state"] == "Stable" and len(group["members"]) == count

        with closing(KafkaAdminClient(bootstrap_servers=self.brokers)) as admin:
            wait_until(joined, interval=0.3)

    def read(self, topic):
        partition, records = TopicPartition(f"{self.prefix}.{topic}", 0), []
        with closing(KafkaConsumer(bootstrap_servers=self.brokers)) as consumer:
            consumer.assign([partition])
            consumer.seek_to_beginning()
            end = consumer.end_offsets([partition])[partition]
            while consumer.position(partition) < end:
                records += consumer.poll(200).get(partition, [])
        return [json.loads(each.value) for each in records if each.value]

    def job_counts(self):
        totals = defaultdict(int)
        for status in {each["id"]: each for each in self.read("workflows")}.values():
            for state, count in status["counts"].items():
                totals[state] += count
        return {state: count for state, count in totals.items() if count}


@pytest.mark.timeout(400)
def test_a_running_site_is_upgraded_part_by_part(brokers, prefix, spawn, old_code, tmp_path):
    long_run, held_before, held_during = 10, [21, 22, 23, 24], [31, 32, 33]
    with WebServer() as web:
        site = UpgradedSite(brokers, prefix, spawn, web, tmp_path)
        for proc in range(4):
            site.write(long_run, SUBMITTED, STARTED, proc=proc)
        for cluster in held_before:
            site.write(cluster, SUBMITTED, HELD)
        workers = [site.start("worker", code=old_code) for _ in range(2)]
        notifier = site.start("notify", code=old_code)
        shipper = site.start("ship", site.logs, code=old_code)
        wait_until(lambda: all(site.sent()[cluster] for cluster in held_before))
        site.wait_for_workers(2)

        def upgrade(stage, processes, *command):
            """A job ends while the part is away. Then an old hold ends, and a new one begins."""
            for process in processes:
                assert process.stop() == 0
            site.write(long_run, SUCCEEDED, proc=stage)
            for _ in processes:
                site.start(*command)
            site.release(held_before[stage])
            site.hold(held_during[stage])

        assert workers[0].stop() == 0
        site.start("worker")
        site.wait_for_workers(2)
        upgrade(0, workers[1:], "worker")
        upgrade(1, [notifier], "notify")
        upgrade(2, [shipper], "ship", site.logs)

        wait_until(lambda: site.job_counts() == {"succeeded": 6, "held": 4, "running": 1}, 60, 1)
        site.write(long_run, SUCCEEDED, proc=3)
        for cluster in [held_before[3], *held_during]:
            site.write(cluster, RELEASED, STARTED, SUCCEEDED)
        wait_until(lambda: len(web.alerts) >= 14)
        wait_until(lambda: site.job_counts() == {"succeeded": 11}, 60, 1)

    sent = site.sent()
    assert sorted(sent) == held_before + held_during
    for firing, resolved in sent.values():
        assert (firing["kind"], firing["status"], firing["count"]) == ("job_held", "firing", 1)
        assert (resolved["id"], resolved["status"]) == (firing["id"], "resolved")
    newest = {each["id"]: each for each in sorted(site.read("alerts"), key=lambda a: a["revision"])}
    holds = {key: each["status"] for key, each in newest.items() if each["kind"] == "job_held"}
    assert holds == {firing["id"]: "resolved" for firing, _ in sent.values()}
