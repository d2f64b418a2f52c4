"""The runs of a site: those on the runs topic, and the latest of each known workflow."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime

from condorwatch.broker.errors import RefusedError
from condorwatch.broker.reader import MissingTopicError
from condorwatch.consumers.alerts.filters import Filter, Period
from condorwatch.consumers.alerts.known_names import fits_run
from condorwatch.consumers.past_runs import owner_spellings, read_runs
from condorwatch.consumers.statuses import read_workflows
from condorwatch.schema.runs import RunRow, row_of
from condorwatch.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)


def find_runs(
    kafka: KafkaSettings,
    wanted: Filter,
    since: datetime | None = None,
    until: datetime | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Iterator[RunRow]:
    """Each wanted run that was going at some time in the period: once, in no particular order."""
    period = Period.between(since, until)
    for run in _each_once(kafka, wanted, since, progress):
        ended_before = run.state != "running" and run.time.timestamp() < period.start
        if not ended_before and run.started.timestamp() <= period.end and fits_run(wanted, run):
            yield run


def _each_once(
    kafka: KafkaSettings,
    wanted: Filter,
    since: datetime | None,
    progress: Callable[[int, int], None],
) -> Iterator[RunRow]:
    of_owners = Filter(owners=wanted.owners)
    statuses = (each for each in read_workflows(kafka) if of_owners.fits_work(each.owner, None))
    latest = {run.id: run for run in map(row_of, statuses)}
    spellings = owner_spellings(wanted.owners)
    spellings.update(run.owner for run in latest.values() if run.owner and wanted.owners)
    try:
        for run in read_runs(kafka, since=since, owners=spellings, progress=progress):
            status = latest.get(run.id)
            if not (status and status.state == "running" and status.time > run.time):
                latest.pop(run.id, None)  # otherwise it went on after it was recorded
                yield run
    except (MissingTopicError, RefusedError) as error:
        if not latest:
            raise
        log.warning("Only the latest run of each recent workflow is known. %s", error)
    yield from latest.values()
