"""How long the dashboard of a large site takes to serve each page."""

import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from benchmarks.measure import megabytes, process_seconds, row, table
from benchmarks.worker import deployed
from condorwatch.broker import clients
from condorwatch.models.engine import Engine
from condorwatch.schema.alerts import WorkflowRef, encode_alert
from condorwatch.schema.ids import stable_id
from condorwatch.schema.runs import row_of
from condorwatch.settings.detection import DetectionSettings
from tests.support.processes import wait_until
from tests.support.run_rows import publish_runs
from tests.support.streams import Script
from tests.support.views import address_of, fetch

SOURCES, WORKFLOWS, ALERTS, OWNERS = 30, 5000, 2000, 200
RUNS_OF_EACH = 4  # over two weeks, which a week's report reads
JOBS = 100_000  # of the workflow whose pages are timed
REPEATS = 5
UNFINISHED = re.compile(r"Still reading|Reading [^<]*…")


def _fill(deployment):
    """Copies what the engine says of one workflow. Gives that workflow, and an alert of it."""
    now = datetime.now(UTC)
    script = Script(start=time.time() - 86400)
    records = [script.run(500) for _ in range(JOBS // 500)]
    records += [script.run(20, cause="exit_code"), script.start(50), script.tick()]
    deployment.send("ap0", *records)
    engine = Engine("ap0", DetectionSettings())
    alert = [each for record in records for each in engine.process(record) if each.jobs][-1]
    workflow, topics = engine.take_statuses()[0], deployment.topics
    copies = []
    with clients.producer(deployment.kafka, linger_ms=20) as producer:
        for number in range(SOURCES):
            source = replace(engine.source_status(), source=f"ap{number}", clock=now, seen=now)
            producer.send(topics.sources, msgspec.json.encode(source), source.source.encode())
        for number in range(WORKFLOWS):
            where = {"source": f"ap{number % SOURCES}", "owner": f"user{number % OWNERS}"}
            name = stable_id(number) if number else workflow.id
            ref = WorkflowRef(name, f"run{number % 50}.dag", f"/home/{where['owner']}/{number}")
            copies.append(replace(workflow, id=name, name=ref.name, path=ref.path, **where))
            key = f"{where['source']}/{name}".encode()
            producer.send(topics.workflows, msgspec.json.encode(copies[-1]), key)
            if number < ALERTS:
                own = replace(alert, id=stable_id(name) if number else alert.id, workflow=ref)
                producer.send(topics.alerts, encode_alert(replace(own, **where)), own.id.encode())
    total = WORKFLOWS * RUNS_OF_EACH
    ends = (now - timedelta(days=14) * (1 - number / total) for number in range(total))
    ended = (
        replace(each, state="failed", started=end - timedelta(hours=2), time=end)
        for each, end in zip(copies * RUNS_OF_EACH, ends, strict=True)
    )
    publish_runs(deployment.kafka, map(row_of, ended))
    return workflow, alert


def _timed(address, path):
    began = time.perf_counter()
    response = fetch(address, f"{path}{'&' if '?' in path else '?'}{urlsplit(address).query}")
    if response.status != 200:
        raise RuntimeError(f"{path} gave status {response.status}")
    return time.perf_counter() - began, not UNFINISHED.search(response.text)


def dashboard_pages(brokers):
    with deployed(brokers) as (deployment, spawn, _):
        workflow, alert = _fill(deployment)
        address = address_of(dashboard := spawn("dashboard", "--port", 0, *deployment.options))
        wait_until(lambda: _timed(address, "/")[1], interval=1)
        which = f"source=ap0&id={workflow.id}"
        title = f"Pages of {SOURCES} sources, {WORKFLOWS:,} workflows and {ALERTS:,} alerts"
        table(title, "Page", "Slowest answer, s", "CPU for each, s", "Complete after, s")
        for name, path in {
            "Site": "/",
            "Site, searched": "/?q=user7+exit",
            "Site, longest lists": "/?alerts=1000&workflows=1000",
            "Workflow": f"/workflow?{which}",
            "Alert": f"/alert?id={alert.id}",
            "Jobs": f"/jobs?{which}",
            "Jobs, searched": f"/jobs?{which}&q=n77&state=succeeded",
            "Job": f"/job?{which}&job={alert.jobs[0].job}",
            "Runs": "/runs",
            "Report": "/report",
        }.items():
            began, answers = time.perf_counter(), [_timed(address, path)]
            while not answers[-1][1]:
                time.sleep(0.5)
                answers.append(_timed(address, path))
            complete = time.perf_counter() - began
            before = process_seconds(dashboard.pid)
            answers += [_timed(address, path) for _ in range(REPEATS)]
            cpu = (process_seconds(dashboard.pid) - before) / REPEATS
            row(name, f"{max(answers)[0]:.2f}", f"{cpu:.2f}", f"{complete:.2f}")
        print(f"\nThe dashboard's peak memory: {megabytes(dashboard.pid):.0f} MB")
