"""What a kind of log consists of: a reader, and a row that says how to treat its files."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.schema.transitions import Transition


class Reader(Protocol):
    """Turns one file's bytes into transitions, however the file is divided into reads.

    A reader sets all that the file itself says, with `log`, `offset` and `role`. It leaves
    `workflow`, `facts` and the diagnosis of jobs to the stages after it.
    """

    damaged: int  # events or lines skipped so far

    def read(self, data: bytes, offset: int, final: bool) -> tuple[list[Transition], int]:
        """Parses `data`, which starts at `offset`, and says how many bytes it used.

        The rest comes again with the next read. `final` means that no more will be written.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class LogFormat:
    """One kind of log. Its functions get a file's first bytes, or its path before rotation."""

    recognises: Callable[[bytes, str], bool]
    # It gets the log's id, a parser and the path. A saved queue listing is read whole, without one.
    reader: Callable[[str, TimestampParser, str], Reader] | None
    site_only: bool  # it speaks of everybody's jobs, so a user's file must never pass for it
    merge_rank: int  # of two transitions with the same time, the lower rank comes first
    attribution_rank: int  # logs that know a job's workflow for certain have the lower ranks
    attributor: Literal["dag", "dagman_job", "job_log", "global_log", "none"]
    is_event_log: bool = False  # otherwise it has a message on each line
    has_own_zone: bool = False  # its times are not known until its reader has found their zone
    dag_file: Callable[[bytes, str], str | None] = lambda head, path: None  # it need not exist
    superseded_by: tuple["LogFormat", ...] = ()  # it is skipped if its DAG has one of these
