"""Runs lanes of faults side by side, and then checks that nothing was lost."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec

from condorwatch.models.observer import Observer
from condorwatch.schema.alerts import decode_alert, encode_alert
from tests.faults import faults
from tests.support.deployment import SITE_KINDS


def pause(seconds):
    """A step of a lane that is no fault."""
    return float(seconds)


def shuffled(kinds, count, chance):
    """Every kind comes once before any comes again."""
    rounds = [chance.sample(kinds, len(kinds)) for _ in range(count)]
    return [kind for each in rounds for kind in each][:count]


def shipper_lanes(nodes, count, chance):
    kinds = shuffled(faults.OF_SHIPPERS, count, chance)
    return [
        [partial(kind, node=node) for kind in kinds[number :: len(nodes)]]
        for number, node in enumerate(nodes)
    ]


def inflict(rig, lanes, seed):
    """Returns how many faults of each kind there were."""
    done, began, failed = [], time.monotonic(), []

    def run(number, lane):
        chance = random.Random(f"{seed} {number}")
        for step in lane:
            if failed:
                return
            if isinstance(step, float):
                time.sleep(step)
                continue
            name = getattr(step, "func", step).__name__
            print(f"{time.monotonic() - began:5.0f} s  lane {number}: {name}", flush=True)
            try:
                step(rig, chance)
            except BaseException as error:
                print(f"{name} failed: {error!r}", flush=True)
                failed.append(name)
                raise
            done.append(name)

    with ThreadPoolExecutor(len(lanes)) as pool:
        list(pool.map(run, range(len(lanes)), lanes))
    return Counter(done)


class Fates(Observer):
    def __init__(self):
        self.jobs = Counter()

    def job_left(self, workflow, job):
        self.jobs[job.id, job.state] += 1


def verify(rig):
    """Returns figures for the report."""
    deployment, fates = rig.deployment, {}
    for topic in (deployment.topics.transitions, deployment.topics.alerts):  # for a post-mortem
        (rig.root / topic).write_bytes(b"\n".join(each.value for each in deployment.read(topic)))
    _, expected = deployment.undisturbed(lambda source: fates.setdefault(source, Fates()))
    alerts, live = list(map(decode_alert, rig.alert_records())), {}
    for alert in alerts:
        if alert.kind not in SITE_KINDS:
            live.setdefault(alert.source, []).append(encode_alert(alert))
    assert live == expected, "the alerts differ from those of engines that were never disturbed"
    assert all(each.kind != "source_silent" for each in alerts), "a source was taken for silent"
    _verify_open_alerts(rig, alerts)
    parked = {source for source, status in deployment.sources().items() if status.parked}
    assert all(source.startswith("upgraded") for source in parked), f"parked: {parked}"

    workflows = deployment.workflows().values()
    for node in rig.nodes:
        truth, seen = Counter(node.truth.items()), fates[node.name].jobs
        assert seen == truth, (
            f"{node.name}: {_some(truth - seen)} lost, {_some(seen - truth)} extra"
        )

        counted = Counter()
        for workflow in workflows:
            if workflow.source == node.name:
                counted += Counter(msgspec.structs.asdict(workflow.counts))
        assert counted == Counter(node.truth.values()), f"{node.name}: the workers count {counted}"

        published = [msgspec.to_builtins(each) for each in alerts if each.source == node.name]
        failures = _failures(published)
        assert failures, "no job failed, so the trial shows little"
        assert failures == _failures(_scan(node.pristine)), f"{node.name}: not as `scan` has it"

    for process in rig.spawn.started:
        assert "Traceback" not in process.output, process.output
    return {
        "jobs": sum(len(node.truth) for node in rig.nodes),
        "alert records": len(alerts),
        "alerts notified": len(rig.webhook.alerts),
    }


def _verify_open_alerts(rig, alerts):
    """Each is on the topic as it is now, and the receiver has heard of each warning once."""
    newest = {each.id: each for each in sorted(alerts, key=lambda each: each.revision)}
    firing = [each for each in newest.values() if each.status == "firing"]
    visible = {(each.id, each.revision) for each in rig.deployment.alerts()}
    assert not [each for each in firing if (each.id, each.revision) not in visible]

    warnings = {each.id for each in firing if each.severity != "info"}
    rig.wait(lambda: warnings <= {each["id"] for each in rig.webhook.alerts})
    heard = Counter((each["id"], each["revision"]) for each in rig.webhook.alerts)
    assert max(heard.values()) == 1, f"sent twice: {heard.most_common(3)}"


def _some(jobs):
    return f"{len(jobs)} ({list(jobs)[:3]})"


def _scan(folder):
    command = [sys.executable, "-m", "condorwatch", "scan", folder, "--json", "--timezone", "UTC"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return map(json.loads, result.stdout.splitlines())


def _failures(records):
    """The jobs in the last record of each failure. Unlike slowness, they owe nothing to ticks."""
    failed = {each["id"]: each for each in records if each["kind"] == "job_failed"}
    return sorted(
        (each["workflow"]["name"], each["count"], sorted(job["job"] for job in each["jobs"]))
        for each in failed.values()
    )
