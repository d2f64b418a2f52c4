"""Finds the outputs that a job declared and did not make, where HTCondor does not check."""

import os
from contextlib import suppress
from itertools import islice

from condorwatch.caches import LruCache
from condorwatch.producers.access.open import open_as
from condorwatch.producers.diagnosis.error_line import OutputRules
from condorwatch.producers.diagnosis.job_output import JobOutput
from condorwatch.producers.submit.description import Description
from condorwatch.producers.submit.job_files import JobFiles
from condorwatch.schema.transitions import Producer, Transition
from condorwatch.text import as_path, as_text

MAX_CHILDREN = 20  # children whose error files are read for one job
MAX_GROUPS = 4096  # job types remembered, to bound memory
MAX_AWAITED = 20_000  # children remembered, to bound memory
MAX_UNCONFIRMED = 200  # after this many of one type, its outputs were plainly deleted
SIBLINGS_NEEDED = 2  # complete jobs of a type, before an incomplete one stands out
CLOCK_SLACK_S = 5  # a file server's clock may be this far ahead
RUN_END_SLACK_S = 600  # a file whose time is further from its job's end has been copied


class _OutputCounts:
    """How many jobs of one type had all their outputs, and how many may have lacked some."""

    complete = 0
    unconfirmed = 0


class DeclaredOutputs:
    """Checks a successful job's outputs, and links a child's missing input to its parent."""

    def __init__(self, outputs: OutputRules) -> None:
        self._outputs = outputs
        self._counts: LruCache[_OutputCounts] = LruCache(MAX_GROUPS)
        # By child: the absent files that its failure would show were never made.
        self._awaited: LruCache[dict[str, Producer]] = LruCache(MAX_AWAITED)

    def worth_checking(self, description: Description) -> bool:
        return self._counts_of(description).unconfirmed < MAX_UNCONFIRMED

    def missing(
        self, description: Description, files: JobFiles, end: Transition, live: bool
    ) -> tuple[str, ...]:
        """The outputs never made. Later on, absence is not enough: files get deleted or moved."""
        counts = self._counts_of(description)
        absent = [name for name, paths in files.declared.items() if _absent(paths, files)]
        if not absent:
            counts.complete += 1
            return ()
        if live and not description.facts.post:
            return tuple(absent)
        children = list(islice(description.group.children(description.name), MAX_CHILDREN))
        wanted = set(filter(None, map(self._file_missed_by, children)))
        if missed := tuple(name for name in absent if os.path.basename(name) in wanted):
            return missed
        exception = counts.complete >= SIBLINGS_NEEDED and not counts.unconfirmed
        if exception and not children and not description.facts.post:
            folders = {os.path.dirname(files.declared[name][0]) for name in absent}
            if all(_untouched(folder, description, files, end.time) for folder in folders):
                return tuple(absent)
        counts.unconfirmed += not live
        producer = Producer(end.job or "", as_text(description.name), description.facts.type)
        for child in children:
            self._awaited_by(child).update(dict.fromkeys(map(os.path.basename, absent), producer))
        return ()

    def producer_of(self, file: str, child: Description) -> Producer | None:
        """The parent that should have made a file which `child` has missed."""
        return self._awaited_by(child).get(os.path.basename(as_path(file)))

    def _awaited_by(self, child: Description) -> dict[str, Producer]:
        return self._awaited.get((child.group.log, child.name), dict)

    def _counts_of(self, description: Description) -> _OutputCounts:
        return self._counts.get((description.group.log, description.facts.type), _OutputCounts)

    def _file_missed_by(self, child: Description) -> str | None:
        found = self._outputs.find_cause(JobOutput(child.files(), None, 0, live=False).error or "")
        if found and found.subject and found.rule.cause == "missing_input":
            return os.path.basename(as_path(found.subject))
        return None


def _absent(paths: tuple[str, ...], files: JobFiles) -> bool:
    for path in paths:
        try:
            if not os.path.lexists(path):
                open_as(path, *files.readers).close()
        except FileNotFoundError:
            continue
        except OSError:
            pass
        return False
    return True


def _untouched(folder: str, description: Description, files: JobFiles, ended: float) -> bool:
    """Whether the run's files kept their times, and the directory has not changed since."""
    with suppress(OSError, IndexError):
        own = os.stat((*files.error, *files.output)[0]).st_mtime
        run_ended = os.stat(description.group.log).st_mtime
        changed = os.stat(folder).st_mtime
        return abs(own - ended) < RUN_END_SLACK_S and changed < run_ended + CLOCK_SLACK_S
    return False
