"""Logs and workflow records made to order, for the terminal's and the pages' tests."""

import http.client
import re
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from condorwatch.schema.ids import stable_id
from condorwatch.schema.status import Counts, Series, TypeStatus, WorkflowStatus
from tests.support.processes import wait_until

COMMAND = [sys.executable, "-m", "condorwatch"]
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> [bold red]&amp;[/] {{ 7*7 }}"

_EVENTS = {
    "submitted": "000 {} Job submitted from host: <127.0.0.1:9618>",
    "started": "001 {} Job executing on host: <127.0.0.1:9618?alias=node7.example.org>",
    "held": "012 {} Job was held.\n\t{}\n\tCode 13 Subcode 2",
    "released": "013 {} Job was released.\n\tvia condor_release",
    "succeeded": "005 {} Job terminated.\n\t(1) Normal termination (return value 0)",
    "failed": "005 {} Job terminated.\n\t(1) Normal termination (return value 1)",
}


def log_events(path, *events, reason="the disk is gone", age=0, proc=0):
    """Appends events of one job to an event log, dated `age` seconds ago."""
    timestamp = f"{datetime.now(UTC) - timedelta(seconds=age):%Y-%m-%dT%H:%M:%SZ}"
    with open(path, "a", encoding="utf-8") as log:
        for event in events:
            log.write(_EVENTS[event].format(f"(007.{proc:03}.000) {timestamp}", reason) + "\n...\n")
    return path


def make_workflow(name="a", /, **fields):
    """The workflow of `make_alert(name)`."""
    now = datetime.now(UTC).replace(microsecond=0)
    start = int(now.timestamp()) - 600
    usual = {
        "id": stable_id("workflow", name),
        "name": f"{name}.dag",
        "path": f"/home/alice/{name}",
        "source": "ap1",
        "owner": "alice",
        "parent": None,
        "state": "running",
        "started": now - timedelta(seconds=600),
        "time": now,
        "done": 3,
        "total": 10,
        "counts": Counts(running=2, succeeded=3),
        "rates": {"succeeded": {"1m": 0, "5m": 0.6, "15m": 0.2, "1h": 0.05}},
        "series": Series(60, [[start, 5, 5, 0, 0, 0], [start + 360, 0, 0, 3, 0, 1]]),
        "types": [TypeStatus("align", 3, [300.0, 310.0, 900.0], 700.0)],
        "alerts": [],
    }
    return WorkflowStatus(**usual | fields)


def fetch(url, path="/", headers=(), method="GET"):
    """Asks the server that is on `url`'s port of loopback. Headers are pairs, so may repeat."""
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    connection.putrequest(method, path, skip_host="Host" in dict(headers))
    for header in headers:
        connection.putheader(*header)
    connection.endheaders()
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def address_of(process):
    """What `dashboard` or `watch --web` has printed."""
    return wait_until(lambda: re.search(r"dashboard is at (\S+)\n", process.output))[1]


def open_page(address, path="/"):
    """The text of a page, with the token that is in `address`."""
    return fetch(address, f"{path}?{urlsplit(address).query}").text
