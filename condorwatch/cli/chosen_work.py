"""The work that the arguments of `status` and `wait` name: paths, or what `condor_q` takes."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final, Self

import click
import msgspec

from condorwatch.cli.pipeline import read_logs
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.errors import InputError, UnreachableError
from condorwatch.producers.access.users import user_id
from condorwatch.producers.formats.job_ads import Ad, text
from condorwatch.producers.schedd.client import ScheddClient, htcondor_is_here
from condorwatch.producers.schedd.messages import QueueResult, Request
from condorwatch.producers.tail.named import ask_each
from condorwatch.schema.status import WorkflowStatus
from condorwatch.settings import Settings
from condorwatch.text import as_text

# A cluster, a job, or a batch name that HTCondor made: "ID: 4131" or "survey.dag+4131".
_CLUSTER: Final = re.compile(r"(?:ID: ?|.+\+)?(\d{1,12})(?:\.\d*)?", re.ASCII)
_AD_ATTRIBUTES: Final = ["ClusterId", "ProcId", "JobStatus", "JobBatchName", "Owner"]

work_argument = click.argument("words", metavar="[PATH|ID|USER|BATCH]...", nargs=-1)


@dataclass(frozen=True)
class ChosenWork:
    """The workflows under `paths`, or else in the queue, that fit one of `names`, if any."""

    settings: Settings
    paths: Sequence[Path]
    names: Sequence[str]
    batches: dict[str, set[int]] = field(default_factory=dict)  # the clusters of each name

    @classmethod
    def given(cls, words: Sequence[str], settings: Settings) -> Self:
        """A word is a path if there is such a file, or if it has a slash.

        A submit file stands for its directory.
        """
        exists = ask_each([Path(word) for word in words if word], os.path.lexists)
        names = [word for word in words if "/" not in word and not exists.get(Path(word))]
        paths = [Path(word) for word in words if word not in names]
        paths = [each.parent if each.suffix == ".sub" and exists[each] else each for each in paths]
        if names and not paths and not htcondor_is_here():
            raise InputError(
                f"There is no file or directory {names[0]!r}, and HTCondor is not set up on this"
                " machine, so it cannot be looked up in the queue."
            )
        return cls(settings, paths, [as_text(name.strip()) for name in names])

    def with_discovery(self, **changes: object) -> Self:
        discovery = msgspec.structs.replace(self.settings.discovery, **changes)
        return replace(self, settings=msgspec.structs.replace(self.settings, discovery=discovery))

    def read(self, at: str | None = None) -> tuple[Self, View]:
        """Reads the logs once. Also returns this choice with what the queue said of its names."""
        work, view = self, self._read(at)
        if (unknown := work._unknown(view)) and htcondor_is_here():
            ads = _queue(self.settings)
            work = replace(work, batches={name: _batch_clusters(name, ads) for name in unknown})
            if not self.paths and any(work._is_on_site(name, ads) for name in work._unknown(view)):
                work = work.with_discovery(all_users=True)
                view = work._read(at)
        for name in work._unknown(view):
            if user_id(name) is None:  # a user may well have no work
                raise InputError(work._not_found(name))
        return work, view

    def among(self, workflows: Collection[WorkflowStatus]) -> list[WorkflowStatus]:
        """Those that were chosen, and their sub-DAGs."""
        if not self.names:
            return list(workflows)
        named = [each for each in workflows if any(self.fits(name, each) for name in self.names)]
        return with_sub_dags(named, workflows)

    def fits(self, name: str, workflow: WorkflowStatus) -> bool:
        if name in (workflow.id, workflow.name, workflow.owner, workflow.batch):
            return True
        numbers = self._clusters(name)
        return any(first <= each <= last for first, last in workflow.clusters for each in numbers)

    def _clusters(self, name: str) -> set[int]:
        found = _CLUSTER.fullmatch(name)
        return self.batches.get(name) or ({int(found[1])} if found else set())

    def _read(self, at: str | None) -> View:
        engines = LocalEngines(self.settings.detection, live=False, timelines=False)
        for source, transitions in read_logs(self.paths, self.settings, at):
            engines.process(source, transitions)
        engines.refresh()
        view = engines.snapshot.view()
        for alert in view.firing:
            if alert.kind == "source_fault" and alert.evidence.get("subject") == "schedd":
                why = alert.summary.rstrip(".")
                raise UnreachableError(f"{why}. Name the directory of the logs instead.")
        return view

    def _unknown(self, view: View) -> list[str]:
        workflows = view.workflows.values()
        return [name for name in self.names if not any(self.fits(name, each) for each in workflows)]

    def _is_on_site(self, name: str, ads: Sequence[Ad]) -> bool:
        """Whether it is another user's name, or names jobs in the queue."""
        clusters = self._clusters(name)
        is_other_user = user_id(name) not in (None, os.geteuid())
        return is_other_user or any(
            ad["ClusterId"] in clusters or text(ad, "Owner") == name for ad in ads
        )

    def _not_found(self, name: str) -> str:
        what = f"job or cluster {name}"
        if not _CLUSTER.fullmatch(name):
            what = f"file, user, batch or workflow named {name!r}"
        if self.paths:
            return f"Found no {what} for the logs in {', '.join(map(str, self.paths))}."
        return (
            f"Found no {what} in the queue or its recent history. Name the directory of its logs."
        )


def with_sub_dags(
    chosen: Iterable[WorkflowStatus], workflows: Iterable[WorkflowStatus]
) -> list[WorkflowStatus]:
    """The chosen workflows, and then those below them, to any depth."""
    children: dict[tuple[str, str], list[WorkflowStatus]] = {}
    for each in workflows:
        if each.parent:
            children.setdefault((each.source, each.parent), []).append(each)
    family = list(chosen)
    for each in family:
        family += children.pop((each.source, each.id), ())
    return list({(each.source, each.id): each for each in family}.values())


def _batch_clusters(name: str, ads: Sequence[Ad]) -> set[int]:
    """The queue also knows the batches whose logs have not been read, or do not name them."""
    return {ad["ClusterId"] for ad in ads if text(ad, "JobBatchName") == name}


def _queue(settings: Settings) -> list[Ad]:
    timeout = settings.discovery.timeout
    client = ScheddClient(Request(settings.discovery.interval, timeout, _AD_ATTRIBUTES, None))
    try:
        result = client.take(timeout)
    finally:
        client.close()
    return result.ads if isinstance(result, QueueResult) else []
