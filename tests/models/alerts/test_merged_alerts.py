"""Past its limits, release 0.1.0 merged problems into alerts that must still resolve.

The sample is that release's state and open alerts after `merged_run`, with room for one alert in
the site and one in a workflow.
"""

import gzip
import json
from pathlib import Path

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import JobFacts
from condorwatch.settings.detection import DetectionSettings, Limit
from tests.models.alerts.test_shared_alerts import duplicate, fault, two_failing_hosts
from tests.support.script import EPOCH, Script

SAMPLE = Path(__file__).with_name("merged-0.1.0.json.gz")
STORED_AT = EPOCH + 90


def merged_run():
    run = Script()
    run.dag(owner=None)
    run.dag(at=1, managed=False, owner="alice")
    for n in range(3):
        fault(run, 1, "damaged", f"/home/bob/{n}.log", count=1)
    two_failing_hosts(run)
    run.job("long", 0, 5000, facts=JobFacts("merge"))
    run.add(5010, "workflow_ended", role="dagman", exit_code=1)
    return run, duplicate(run, 4)


def read_sample():
    return json.loads(gzip.decompress(SAMPLE.read_bytes()))


def resume(until, *limits):
    sample, (run, jobs) = read_sample(), merged_run()
    parts = {name: part.encode() for name, part in sample["parts"].items()}
    engine = Engine.restore("ap1", DetectionSettings(limits=limits), parts)
    events = [each for each in run.transitions(until) if each.time > STORED_AT]
    return sample["open"], jobs, engine.process(events)


def test_they_resolve_under_their_ids():
    kinds, jobs, records = resume(until=2 * 86400)
    last = {each.id: each for each in records}
    assert {"host_failing", "job_duplicated", "source_fault"} <= set(kinds.values())
    assert {last[alert_id].status for alert_id in kinds} == {"resolved"}
    for each in records:
        if each.kind == "job_duplicated" and each.status == "firing":
            assert each.evidence["command"] == f"condor_rm {jobs[each.summary.split()[1]][0]}"
    ends = {each.evidence["resolution"] for each in last.values() if each.kind == "job_duplicated"}
    assert ends == {"both have left the queue"}


def test_an_owner_who_was_passed_over_gets_their_limits():
    *_, records = resume(6000, Limit("alice", run=5))
    assert any(each.evidence.get("limit_seconds") == 5 for each in records)
