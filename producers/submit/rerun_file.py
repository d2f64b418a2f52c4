"""Writes the submit description that queues some of another's jobs, with their original numbers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from condorwatch.producers.submit.run_folder import read_lines
from condorwatch.producers.submit.submit_file import (
    MAX_SUBMIT_FILE,
    RERUN_OF,
    QueuedItems,
    SubmitFile,
    replace_queues,
)

# The macros that number a job, each with our variable for it. An item may set any of them.
_NUMBERS: Final = {
    "Process": "process",
    "ProcId": "process",
    "Step": "step",
    "Row": "row",
    "ItemIndex": "row",
}
_MACRO: Final = re.compile(r"\$[A-Za-z_]*\(\s*([A-Za-z_]\w*)")
_EXTENSION: Final = re.compile(r"(?:\.rerun\d+)?(\.\w+)?$")
_SEPARATOR: Final = re.compile(r"[\s,]+")


class QueuedItem(NamedTuple):
    """One job of a submit file, as it was queued."""

    batch: QueuedItems
    values: dict[str, str]  # of its numbers and item variables
    row: str  # its line in the list of items

    @property
    def item(self) -> str:
        """Its row, without the numbers that an earlier rerun put first."""
        numbers = set(map(str.lower, _NUMBERS))
        values = (self.values[name] for name in self.batch.names if name not in numbers)
        return " ".join(values).strip()


def queued_job(submit: SubmitFile, given: Mapping[str, str], process: int) -> QueuedItem:
    """`given` has the macros from the command line. The file must still queue that many jobs."""
    batch, item = submit.item({**given, "process": str(process)})
    row, step = divmod(process - batch.first, batch.copies)
    values = {
        "process": str(process),
        **item,
        "step": item["step"].replace("$(process)", str(step)),
    }
    return QueuedItem(batch, values, (batch.items or [])[row])


def rerun_text(
    submit: SubmitFile, given: Mapping[str, str], jobs: Iterable[QueuedItem], cluster: str
) -> str | None:
    """The file with new queue statements, or None if those cannot be replaced, as in an include."""
    path = submit.run_folder.find(submit.name)
    lines, _ = read_lines(path, submit.readers, MAX_SUBMIT_FILE)
    by_statement: dict[int, list[QueuedItem]] = defaultdict(list)
    for job in jobs:
        by_statement[job.batch.statement].append(job)
    queues = {number: list(_queue(alike, cluster)) for number, alike in by_statement.items()}
    header = [f"# The failed jobs of cluster {cluster}, with their original process numbers."]
    if submit.original_name == submit.name:
        header.append(f'{RERUN_OF} = "{submit.name}"')
    if any("submit_file" in line.lower() for line in lines):
        header.append(f"SUBMIT_FILE = {submit.original_name}")
    header += [f"{name} = {value}" for name, value in given.items()]
    written = [*header, *replace_queues(lines, queues)]
    check = SubmitFile(written, submit.run_folder, submit.folder, submit.readers)
    if check.count({}) != sum(map(len, by_statement.values())):
        return None
    return "\n".join(written).rstrip("\n") + "\n"


def _queue(jobs: list[QueuedItem], cluster: str) -> Iterator[str]:
    batch = jobs[0].batch
    log = batch.table.get("log")
    if log and log != "/dev/null":
        # With a log of its own, each job can still be traced to the file that queued it.
        yield "log = " + _EXTENSION.sub(rf".rerun{cluster}\1", log, count=1)
    used = {name.lower() for text in batch.table.values() for name in _MACRO.findall(text)}
    used |= {"process", *(["procid"] if "jobid" in used else [])}
    used |= {"row"} if "itemindex" in used else set()
    added = [
        name
        for name in _NUMBERS
        if name.lower() in used and name.lower() not in (*batch.names, *batch.table)
    ]
    yield f"queue {', '.join([*added, *batch.names])} from ("
    # condor_submit fills a short row's missing fields from the row before, so those come first.
    for job in sorted(jobs, key=_fields):
        yield "  " + " ".join([*(job.values[_NUMBERS[name]] for name in added), job.row]).strip()
    yield ")"


def _fields(job: QueuedItem) -> int:
    return min(len(_SEPARATOR.split(job.row)) if job.row else 0, len(job.batch.names))
