"""How `watch` shows what happens: on a terminal, in a pipe, or as JSON."""

import logging
from collections import deque
from collections.abc import Sequence
from datetime import datetime, tzinfo

import click

from condorwatch.cli.output.report import print_json, print_report, reader_has_gone
from condorwatch.consumers.live_state.snapshot import SiteSnapshot, WorkflowKey
from condorwatch.schema.alerts import Alert
from condorwatch.text import printable


class JsonDisplay:
    def __init__(self, board: SiteSnapshot, zone: tzinfo | None) -> None:
        self._board = board
        self._zone = zone

    def announce(self, records: Sequence[Alert]) -> None:
        print_json(records)

    def refresh(self) -> None:
        """Called about once a second. Notices that `head` has gone, without waiting to write."""
        if reader_has_gone(wait_ms=0):
            raise BrokenPipeError

    def close(self) -> None:
        pass


class LineDisplay(JsonDisplay):
    """A line for each alert record, and for each workflow that starts or ends."""

    def __init__(self, board: SiteSnapshot, zone: tzinfo | None) -> None:
        super().__init__(board, zone)
        self._states: dict[WorkflowKey, str] = {}

    def announce(self, records: Sequence[Alert]) -> None:
        for alert in records:
            place = alert.workflow.name if alert.workflow else alert.source
            text = f"{place}: {alert.summary} [{alert.kind} {alert.id}]"
            if alert.status == "resolved":
                self._print(alert.time, "resolved", f"{text} {alert.evidence.get('resolution')}")
            else:
                advice = f" {alert.advice}" if alert.severity != "info" else ""
                self._print(alert.time, alert.severity, text + advice)

    def refresh(self) -> None:
        super().refresh()
        workflows = self._board.view().workflows
        for key, each in workflows.items():
            if self._states.get(key) != each.state:
                done = f"{each.done:,} of {each.total:,} done"
                self._print(each.time, "workflow", f"{each.name}: {each.state}, {done}")
        self._states = {key: each.state for key, each in workflows.items()}

    def _print(self, time: datetime, label: str, text: str) -> None:
        stamp = f"{time.astimezone(self._zone):%Y-%m-%d %H:%M:%S}"
        click.echo(f"{stamp} {label.upper():8} {printable(text)}")


class _LogKeeper(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: deque[str] = deque(maxlen=10)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(printable(record.getMessage()))


class TableDisplay(JsonDisplay):
    """Takes over the terminal, and leaves `scan`'s report behind."""

    def __init__(self, board: SiteSnapshot, zone: tzinfo | None, footnote: str) -> None:
        from rich.live import Live

        super().__init__(board, zone)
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
        screen = Screen(self._board.view(), self._zone, self._footnote, warning)
        self._live.update(screen, refresh=True)

    def close(self) -> None:
        self._live.stop()
        logging.root.handlers = self._handlers
        for line in self._log.lines:
            click.echo(f"condorwatch: {line}", err=True)
        print_report(self._board, self._zone)
