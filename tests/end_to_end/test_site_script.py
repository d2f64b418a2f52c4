"""scripts/site, as `make site` runs it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from condorwatch.broker import clients
from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics
from condorwatch.errors import UnreachableError
from condorwatch.settings.kafka import KafkaSettings
from tests.support.needs import need
from tests.support.processes import free_port, wait_until

ROOT = Path(__file__).parents[2]


def get(address):
    with urllib.request.urlopen(address) as response:
        return response.read().decode()


def test_the_site_raises_alerts_and_ctrl_c_stops_all_of_it(tmp_path, spawn):
    for program in ("java", "mvn", "prometheus", "prometheus-alertmanager"):
        need(shutil.which(program), program)
    log = tmp_path / "output"
    with log.open("w") as output:
        site = subprocess.Popen(
            [sys.executable, ROOT / "scripts" / "site"],
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        wait_until(lambda: "The site is up" in log.read_text() or site.poll() is not None, 240)
        assert site.poll() is None, log.read_text()
        shown = dict(re.findall(r"^  (\w+) +(.+)$", log.read_text(), re.M))
        kafka = KafkaSettings(shown["Alerts"].split()[-1])
        wait_until(lambda: list(read_topic(kafka, Topics(kafka.prefix).alerts)))
        wait_until(lambda: "attention</h1>" in get(shown["Dashboard"]))

        port = free_port()
        variables = {"CONDORWATCH_MONITORING_PORT": str(port)}
        spawn("ship", "--brokers", kafka.brokers, ROOT / "examples", env=variables)

        def unknown_metrics():
            scraped = json.loads(get(f"{shown['Prometheus']}api/v1/label/__name__/values"))["data"]
            with suppress(OSError):
                scraped += re.findall(r"^\w+", get(f"http://127.0.0.1:{port}/metrics"), re.M)
            rules = (ROOT / "compose" / "prometheus" / "rules.yml").read_text()
            return set(re.findall(r"condorwatch_\w+", rules)) - set(scraped)

        with suppress(AssertionError):
            wait_until(lambda: not unknown_metrics(), 60)
        assert not unknown_metrics()
        children = Path(f"/proc/{site.pid}/task/{site.pid}/children").read_text().split()
    finally:
        if site.poll() is None:
            os.killpg(site.pid, signal.SIGINT)  # as a terminal sends it
        status = site.wait(120)
    assert status == 0
    assert "Traceback" not in log.read_text()
    assert len(children) == 6
    assert not [pid for pid in children if Path("/proc", pid).exists()]
    assert not Path(shown["Logs"]).exists()
    with pytest.raises(UnreachableError, match="nothing listens"):
        clients.admin(kafka)
