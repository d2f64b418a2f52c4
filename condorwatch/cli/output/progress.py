"""Shows progress on standard error."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_S = 0.7  # quicker work gets no bar, and does not pay for importing rich


class ProgressBar:
    """Appears only on a terminal, and only once the work turns out to be long."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._due = time.monotonic() + _DELAY_S if sys.stderr.isatty() else float("inf")
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif time.monotonic() > self._due:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=4,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._bar.add_task(self._title, completed=done, total=total)
            self._bar.start()
