"""A real Snakemake run and a shell loop are one workflow each, from discovery to alerts."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from condorwatch.broker.clients import consumer
from condorwatch.broker.topics import Topics
from condorwatch.producers.attribution import by_log
from condorwatch.schema.alerts import decode_alert
from condorwatch.schema.transitions import decode_batch
from condorwatch.settings.kafka import KafkaSettings
from tests.support.log_writing import scan, workflows
from tests.support.needs import need
from tests.support.pool import SCRIPT
from tests.support.processes import Process, wait_until

SNAKEFILE = """
rule all:
    input: expand("{sample}.vcf", sample=["liver", "bone"]), "index"
rule index:
    output: "index"
    shell: "touch {output}"
rule call:
    output: "{sample}.vcf"
    shell: "cat ref/hg38.fa > {output}"
"""
SNAKEMAKE_OPTIONS = (
    *("--executor", "htcondor", "--jobs", "3", "--keep-going", "--seconds-between-status-checks=1"),
    *("--default-resources", "request_memory='256MB'", "request_disk='10MB'", "getenv=True"),
)
LOOP = {
    "count.sh": '#!/bin/sh\ncat "$1"\n',
    "job.sub": "executable = count.sh\narguments = $(sample).txt\nshould_transfer_files = NO\n"
    "log = job.log\nerror = $(sample).err\nqueue\n",
    # Each waits for the last, so the later ones are added to a log that is being followed.
    "loop.sh": "#!/bin/sh\nfor sample in liver blood bone; do\n"
    "condor_submit job.sub sample=$sample -batch-name count-$sample && condor_wait job.log\ndone\n",
}


class Site:
    """Keeps what the topics have said of the workflows in each directory."""

    def __init__(self, reader, topics):
        self._reader, self._topics = reader, topics
        self._transitions, self._alerts = [], {}
        reader.subscribe([topics.transitions, topics.alerts])

    def _read(self):
        for partition, records in self._reader.poll(timeout_ms=50).items():
            for record in records:
                if partition.topic == self._topics.alerts:
                    alert = decode_alert(record.value)
                    self._alerts[alert.id] = alert
                else:
                    self._transitions += decode_batch(record.value).transitions

    def transitions(self, folder):
        ours = {
            id for id, about in workflows(self._transitions).items() if about.path == str(folder)
        }
        return [each for each in self._transitions if each.workflow in ours]

    def failures(self, folder):
        self._read()
        ours = (a for a in self._alerts.values() if a.workflow and a.workflow.path == str(folder))
        return [each for each in ours if each.kind == "job_failed" and each.status == "firing"]


@pytest.fixture(scope="module")
def snakemake(pool):
    command = [SCRIPT.with_name("snakemake"), pool.directory, sys.executable]
    installed = subprocess.run(command, capture_output=True, text=True)
    need(installed.returncode == 0, f"Snakemake: {installed.stderr[-2000:]}")
    return installed.stdout.strip()


@pytest.fixture
def site(pool, brokers, prefix, tmp_path):
    env = pool.env | {
        "CONDORWATCH_STATE_DIR": str(tmp_path),
        "CONDORWATCH_DISCOVERY_LOOK_BACK": "0",
    }
    kafka = ["--brokers", brokers, "--prefix", prefix]
    processes, reader = [], consumer(KafkaSettings(brokers=brokers, prefix=prefix))
    try:
        for command, ready in (("worker", "Working on"), ("ship", "Shipping as")):
            processes.append(Process([command, *kafka], tmp_path / f"{command}.log", env))
            wait_until(lambda ready=ready: ready in processes[-1].output)
        yield Site(reader, Topics(prefix))
    finally:
        for process in processes:
            process.kill()
            process.wait()
            print(process.output[-4000:])
        reader.close()


@pytest.mark.timeout(400)
def test_each_run_is_one_workflow_with_one_alert_for_its_like_failures(
    pool, snakemake, site, monkeypatch
):
    monkeypatch.setattr(by_log, "user_name", lambda uid: "alice")  # only the pool has her account
    pipeline, loop = pool.folder({"Snakefile": SNAKEFILE}, "snakemake"), pool.folder(LOOP, "loop")
    try:
        with ThreadPoolExecutor() as threads:
            looping = threads.submit(pool.run, "./loop.sh", cwd=loop)
            pool.run(snakemake, *SNAKEMAKE_OPTIONS, cwd=pipeline, check=False)
            looping.result()
    finally:
        pool.clear(pipeline, loop)

    for folder, failed, types in ((pipeline, 2, {"index", "call"}), (loop, 3, {"count"})):
        wait_until(lambda f=folder, n=failed: sum(a.count for a in site.failures(f)) == n, 60)
        [alert] = site.failures(folder)
        assert (alert.cause, alert.workflow.name) == ("missing_input", folder.name)
        shipped, scanned = site.transitions(folder), scan(folder)
        assert {each.workflow for each in shipped} == {alert.workflow.id}
        assert {t.diagnosis.cause for t in shipped if t.event == "failed"} == {"missing_input"}
        for transitions in (shipped, scanned):
            assert {each.facts.type for each in transitions if each.facts} == types
        assert list(workflows(scanned)) == [alert.workflow.id]
