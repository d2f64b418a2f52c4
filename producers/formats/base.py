"""What every log reader offers."""

from typing import Protocol

from condorwatch.schema.transitions import Transition


class Reader(Protocol):
    """Turns one file's bytes into transitions. Any cut of the file into reads gives the same ones.

    A reader sets all that the file itself says, with `log`, `offset` and `role`. It leaves
    `workflow`, `facts` and the diagnosis of jobs to the stages after it.
    """

    damaged: int  # events or lines skipped so far

    def read(self, data: bytes, offset: int, final: bool) -> tuple[list[Transition], int]:
        """Parses `data`, which starts at `offset`, and says how many bytes it used.

        The rest comes again with the next read. `final` means that no more will be written.
        """
