"""How `watch` shows what happens: on a terminal, in a pipe, or as JSON."""

import logging
from collections import deque
from collections.abc import Sequence
from datetime import datetime, tzinfo

import click

from condorwatch.cli.main import warn
from condorwatch.cli.output.report import print_json, print_report, reader_has_gone
from condorwatch.consumers.alerts.grouping import place_of
from condorwatch.consumers.finish_text import finish_in_words
from condorwatch.consumers.live_state.snapshot import SiteSnapshot, WorkflowKey
from condorwatch.schema.alerts import Alert
from condorwatch.text import printable


class JsonDisplay:
    """Prints each alert record as a line of JSON. The other displays build on it."""

    def __init__(self, snapshot: SiteSnapshot, zone: tzinfo | None) -> None:
        self._snapshot = snapshot
        self._zone = zone

    def announce(self, records: Sequence[Alert]) -> None:
        print_json(records)

    def refresh(self) -> None:
        """Called about once a second. Stops if the pipe's reader, such as `head`, has exited."""
        if reader_has_gone(wait_ms=0):
            raise BrokenPipeError

    def close(self) -> None:
        pass


class LineDisplay(JsonDisplay):
    """A line for each alert record, and for each workflow that starts or ends."""

    def __init__(self, snapshot: SiteSnapshot, zone: tzinfo | None) -> None:
        super().__init__(snapshot, zone)
        self._states: dict[WorkflowKey, str] = {}

    def announce(self, records: Sequence[Alert]) -> None:
        for alert in records:
            text = f"{place_of(alert)}: {alert.summary} [{alert.kind} {alert.id}]"
            if alert.status == "resolved":
                self._print(alert.time, "resolved", f"{text} {alert.evidence.get('resolution')}")
            else:
                advice = f" {alert.advice}" if alert.severity != "info" else ""
                self._print(alert.time, alert.severity, text + advice)

    def refresh(self) -> None:
        super().refresh()
        workflows = self._snapshot.view().workflows
        for key, each in workflows.items():
            if self._states.get(key) != each.state:
                done = f"{each.done:,} of {each.total:,} done"
                if finish := finish_in_words(each, self._zone):
                    done += f"; finish: {finish}"
                self._print(each.time, "workflow", f"{each.name}: {each.state}, {done}")
        self._states = {key: each.state for key, each in workflows.items()}

    def _print(self, time: datetime, label: str, text: str) -> None:
        timestamp = f"{time.astimezone(self._zone):%Y-%m-%d %H:%M:%S}"
        click.echo(f"{timestamp} {label.upper():8} {printable(text)}")


class _LogKeeper(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: deque[str] = deque(maxlen=10)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


class TableDisplay(JsonDisplay):
    """Shows a full-screen table, and prints `scan`'s report when it closes."""

    def __init__(self, snapshot: SiteSnapshot, zone: tzinfo | None, footnote: str) -> None:
        from rich.live import Live

        super().__init__(snapshot, zone)
        self._footnote = footnote
        # The table would be drawn over anything that went to standard error.
        self._log = _LogKeeper()
        self._handlers, logging.root.handlers = logging.root.handlers, [self._log]
        self._live = Live(screen=True, auto_refresh=False, redirect_stderr=False)
        self._live.start()

    def announce(self, records: Sequence[Alert]) -> None:
        pass

    def refresh(self) -> None:
        from condorwatch.cli.output.screen import Screen

        warning = self._log.lines[-1] if self._log.lines else ""
        screen = Screen(self._snapshot.view(), self._zone, self._footnote, warning)
        self._live.update(screen, refresh=True)

    def close(self) -> None:
        self._live.stop()
        logging.root.handlers = self._handlers
        for line in self._log.lines:
            warn(line)
        print_report(self._snapshot, self._zone)
