"""Finds the outputs that a job declared and did not make, where HTCondor does not check."""

import os
from contextlib import suppress
from itertools import islice

from condorwatch.caches import LruCache
from condorwatch.producers.access.open import open_as
from condorwatch.producers.diagnosis.error_line import Outputs
from condorwatch.producers.diagnosis.job_output import JobOutput
from condorwatch.producers.submit.description import Description
from condorwatch.producers.submit.job_files import JobFiles
from condorwatch.schema.transitions import Producer, Transition
from condorwatch.text import as_path, as_text

MAX_CHILDREN = 20
MAX_GROUPS = 4096
MAX_AWAITED = 20_000
MAX_UNCONFIRMED = 200  # after this many of one type, its outputs were plainly deleted
SIBLINGS_NEEDED = 2
CLOCK_SLACK_S = 5
RUN_END_SLACK_S = 600


class _Tally:
    complete = 0
    unconfirmed = 0


class DeclaredOutputs:
    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._tallies: LruCache[_Tally] = LruCache(MAX_GROUPS)
        # By child: the absent files that its failure would show were never made.
        self._awaited: LruCache[dict[str, Producer]] = LruCache(MAX_AWAITED)

    def worth_checking(self, description: Description) -> bool:
        return self._tally(description).unconfirmed < MAX_UNCONFIRMED

    def missing(
        self, description: Description, files: JobFiles, end: Transition, live: bool
    ) -> tuple[str, ...]:
        """Users delete outputs and POST scripts move them, so absence alone shows little later."""
        tally = self._tally(description)
        absent = [name for name, paths in files.declared.items() if _absent(paths, files)]
        if not absent:
            tally.complete += 1
            return ()
        if live and not description.facts.post:
            return tuple(absent)
        children = list(islice(description.family.children(description.name), MAX_CHILDREN))
        wanted = set(filter(None, map(self._file_missed_by, children)))
        if missed := tuple(name for name in absent if os.path.basename(name) in wanted):
            return missed
        exception = tally.complete >= SIBLINGS_NEEDED and not tally.unconfirmed
        if exception and not children and not description.facts.post:
            folders = {os.path.dirname(files.declared[name][0]) for name in absent}
            if all(_untouched(folder, description, files, end.time) for folder in folders):
                return tuple(absent)
        tally.unconfirmed += not live
        producer = Producer(end.job or "", as_text(description.name), description.facts.type)
        for child in children:
            self._awaited_by(child).update(dict.fromkeys(map(os.path.basename, absent), producer))
        return ()

    def producer_of(self, file: str, child: Description) -> Producer | None:
        """The parent that should have made a file which `child` has missed."""
        return self._awaited_by(child).get(os.path.basename(as_path(file)))

    def _awaited_by(self, child: Description) -> dict[str, Producer]:
        return self._awaited.get((child.family.log, child.name), dict)

    def _tally(self, description: Description) -> _Tally:
        return self._tallies.get((description.family.log, description.facts.type), _Tally)

    def _file_missed_by(self, child: Description) -> str | None:
        found = self._outputs.judge(JobOutput(child.files(), None, 0, live=False).error or "")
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
    """Whether the run's files bear their own times, and nothing has left the folder since."""
    with suppress(OSError, IndexError):
        own = os.stat((*files.error, *files.output)[0]).st_mtime
        run_ended = os.stat(description.family.log).st_mtime
        changed = os.stat(folder).st_mtime
        return abs(own - ended) < RUN_END_SLACK_S and changed < run_ended + CLOCK_SLACK_S
    return False
