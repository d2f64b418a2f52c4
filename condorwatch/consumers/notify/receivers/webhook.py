"""A program of the site's own, which gets whole alert records."""

from collections.abc import Sequence

from condorwatch.consumers.notify import run_message
from condorwatch.consumers.notify.message import title
from condorwatch.consumers.notify.receivers import http
from condorwatch.consumers.notify.receivers.base import Change, EndedRun, Receiver
from condorwatch.schema.alerts import SCHEMA
from condorwatch.settings.notify import NotifySettings

_RUNS_A_REQUEST = 20  # a run with many job types and hosts takes tens of kilobytes


class Webhook(Receiver):
    """Posts alert records as JSON to one URL."""

    def __init__(self, url: str, settings: NotifySettings) -> None:
        self._url = http.checked(url)

    def send(self, address: str, changes: Sequence[Change]) -> None:
        for alerts in http.portions([change.alert for change in changes]):
            http.post(self._url, {"schema": SCHEMA, "title": title(alerts), "alerts": alerts})

    def send_runs(self, address: str, runs: Sequence[EndedRun]) -> None:
        for rows in http.portions([run.row for run in runs], _RUNS_A_REQUEST):
            heading = run_message.title(rows)
            http.post(self._url, {"schema": SCHEMA, "title": heading, "alerts": [], "runs": rows})
