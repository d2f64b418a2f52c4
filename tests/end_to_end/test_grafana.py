"""Each query of the Grafana dashboard, asked of a real Prometheus about a real worker's metrics."""

import json
import re
import subprocess
import time
import urllib.request
from contextlib import closing, suppress
from urllib.parse import urlencode

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from condorwatch.schema.transitions import Resources, Transition, Usage
from tests.end_to_end.test_compose import COMPOSE, run
from tests.support.deployment import Deployment, fetch
from tests.support.processes import free_port, wait_until
from tests.support.script import Script

DASHBOARD = json.loads((COMPOSE / "grafana/dashboards/site.json").read_text())
HOUR = 3600
USAGE = Usage(memory_mb=1024, requested=Resources(memory_mb=4096, cpus=2))
# What each panel must show, by its legend. None stands for any figure.
EXPECTED = {
    "Running jobs": {"": 1},
    "Held jobs": {"": 0},
    "Open warnings": {"": 1},
    "Slot hours": {"": 3},
    "Slot hours lost": {"": 1},
    "Jobs by state": {"idle": 0, "running": 1, "held": 0},
    "Open alerts": {"job_failed (warning)": 1},
    "Attempts that ended, by outcome": {"succeeded": 1, "failed": 2, "held": 0},
    "Runs that ended, by outcome": {"failed": 1},
    "Commonest causes": {"out_of_memory": 2},
    "Slot hours lost, by cause": {"out_of_memory": 1},
    "Use of what was requested": {"cpu": 0.5, "memory_gb": 0.25},
    "Hours lost, by resource": {"cpu": 2, "memory_gb": 4},
    "How far each source is behind": {"ap1": None},
    "Records that wait for a worker": {"transitions:0": 0},
}


def two_scrapes(deployment, monkeypatch):
    """Before and after a job succeeds, and two fail for a cause that has not occurred before."""
    monkeypatch.setattr("tests.support.script.EPOCH", epoch := time.time() // 1 - 6 * HOUR)
    script, worker = Script(), deployment.worker()
    script.plain("good")
    script.plain("bad", owner="bob")
    script.job(None, 0, HOUR, workflow="good", cpu=HOUR, usage=USAGE)
    script.job(None, 0, 2 * HOUR, workflow="good", cpu=2 * HOUR, usage=USAGE)
    script.job(None, 2 * HOUR - 60, workflow="good")
    for _ in range(2):
        failure = {"diagnosis": "out_of_memory", "cpu": HOUR / 2, "usage": USAGE}
        script.job(None, 1.2 * HOUR, HOUR / 2, "failed", workflow="bad", **failure)
    *events, _, _ = script.transitions()
    for hours, total in ((1.1, 1), (2.1, 4)):
        due = [each for each in events if each.time <= epoch + hours * HOUR]
        deployment.send("ap1", [*due, Transition(epoch + hours * HOUR, "tick")])
        deployment.settle()
        line = f'condorwatch_slot_hours_total{{source="ap1"}} {total}.0'
        yield wait_until(lambda line=line: line in (text := fetch(worker, "/metrics")[1]) and text)


def history(before, after, now):
    """Three hours in OpenMetrics. Half an hour ago, the source also moved to another worker."""
    for text, instance, minutes in (
        (before, "a", range(180, 30, -1)),
        (after, "b", range(30, -1, -1)),
    ):
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                labels = sample.labels | {"instance": instance}
                names = ",".join(f'{name}="{value}"' for name, value in labels.items())
                for ago in minutes:
                    yield f"{sample.name}{{{names}}} {sample.value} {now - 60 * ago}\n"
    yield "# EOF\n"


def test_each_query_gives_the_right_figures(brokers, prefix, spawn, tmp_path, monkeypatch):
    run("prometheus", "--version")
    with closing(Deployment(brokers, prefix, spawn, partitions=1)) as deployment:
        before, after = two_scrapes(deployment, monkeypatch)
    now, address = int(time.time()) // 60 * 60, f"127.0.0.1:{free_port()}"
    (tmp_path / "history").write_text("".join(history(before, after, now)))
    (tmp_path / "prometheus.yml").write_text("{}")
    run("promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "data", cwd=tmp_path)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, **query):
        with opener.open(f"http://{address}/api/v1/{path}?{urlencode(query)}") as answer:
            return json.load(answer)["data"]

    def sources():
        with suppress(OSError):  # it is starting
            [variable] = (v for v in DASHBOARD["templating"]["list"] if v["name"] == "source")
            metric, label = re.fullmatch(
                r"label_values\((\w+), (\w+)\)", variable["query"]
            ).groups()
            return ask(f"label/{label}/values", **{"match[]": metric})

    def shown(panel):
        [target] = panel["targets"]
        query = target["expr"].replace("$source", ".*").replace("${__range_s}", str(2 * HOUR))
        legend = re.sub(r"\{(\{\w+\})\}", r"\1", target["legendFormat"])
        series = ask("query", query=query, time=now)["result"]
        return {
            legend.format(**each["metric"]).rpartition(".")[2]: float(each["value"][1])
            for each in series
        }

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = ["prometheus", *options, f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            assert wait_until(sources) == ["ap1"]
            panels = {panel["title"]: shown(panel) for panel in DASHBOARD["panels"]}
        finally:
            prometheus.kill()
    assert panels.keys() == EXPECTED.keys()
    for title, figures in EXPECTED.items():
        for legend, figure in figures.items():
            found = panels[title][legend]
            assert figure is None or found == pytest.approx(figure, rel=0.05), (title, legend)


def test_grafana_finds_the_dashboard_and_prometheus():
    def load(path):
        return yaml.safe_load((COMPOSE / path).read_text())

    services = load("compose.yaml")["services"]
    [volume] = services["grafana"]["volumes"]
    outside, inside, _ = volume.split(":")
    [provider] = load("grafana/dashboards/condorwatch.yml")["providers"]
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert home == f"{provider['options']['path']}/site.json"
    assert (COMPOSE / home.replace(inside, outside)).is_file()
    [source] = load("grafana/datasources/prometheus.yml")["datasources"]
    assert source["url"] == "http://prometheus:9090"
    assert set(services["grafana"]["networks"]) <= set(services["prometheus"]["networks"])
