"""One source's state, and its stored form: named parts of versioned JSON."""

from collections.abc import Callable, Mapping
from itertools import count
from sys import intern
from typing import Final, Generic, Self, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from condorwatch.models.state.forgetting import SWEEP_GAP_S, Sweep
from condorwatch.models.state.memory import forget_unused
from condorwatch.models.state.seen_offsets import Generation, SeenOffsets
from condorwatch.models.state.structs import Job, Owner, Workflow, shared
from condorwatch.schema.transitions import NewerSchemaError, WorkflowFacts

FORMAT: Final = 1
SWEEPS_DUE_S: Final = 86400  # how often owners are looked at, so that their sweeps are spread out
JOBS_PER_PART: Final = 5000  # so that a dump or a restore needs little memory beyond the state
Pack = Callable[[bytes], bytes]
Content = TypeVar("Content")
Holder = TypeVar("Holder", Workflow, Owner)


class Source(Struct):
    """The state of the source as a whole."""

    clock: float = 0.0
    closed: bool = False
    behind: tuple[str, ...] = ()
    offsets: dict[str, int] = field(default_factory=dict, name="marks")  # see SeenOffsets
    refused: dict[str, None] = {}  # workflows past their owner's limit, the newest last
    aliases: dict[str, str] = {}  # the ids of workflows, by their other id
    tick: float = 0.0  # the time of the last one
    ahead: list[str] = []  # workflows whose clock is ahead since the source's was set back
    ending: str = ""  # the event that retired or expired it, until it returns
    next_sweep: float = 0.0  # when the owners are next looked at


class StoredPart(Struct, Generic[Content]):
    """One entry of a checkpoint, with the version of its format."""

    format: int
    content: Content


class Store:
    """Holds one source's state, and converts it to and from the parts of a checkpoint."""

    def __init__(self) -> None:
        self.source = Source()
        self.seen_offsets = SeenOffsets(self.source.offsets, [])
        self.workflows = {"": Workflow("", WorkflowFacts("", ""), started=1.0)}
        self.owners = {"": Owner()}
        self._stored: set[str] = set()
        self._deleted: list[str] = []
        self._changed_owners: set[str] = set()

    def note_owner(self, name: str) -> None:
        """Makes the next dump include the owner, even if none of their workflows changed."""
        self._changed_owners.add(name)

    def forget_unused(self, now: float) -> None:
        """Sweeps the owners that are due. The site's memory goes with the owner without a name."""
        if now < self.source.next_sweep:
            return
        self.source.next_sweep = now + SWEEPS_DUE_S
        for name, owner in self.owners.items():
            if now < owner.next_sweep or (name and not owner.memory):
                continue
            if owner.next_sweep:  # or else it is new, and short logs are spared the sweep
                owner.sweeps += 1
                for holder in (owner,) if name else (owner, self.workflows[""]):
                    forget_unused(holder, Sweep(owner.sweeps, now))
            owner.next_sweep = now + SWEEP_GAP_S
            self.note_owner(name)

    def forget(self, workflow: Workflow) -> None:
        self._changed_owners.add(workflow.owner)
        if (name := f"workflow/{workflow.id}") in self._stored:
            self._stored.remove(name)
            self._deleted.append(name)
        self._forget_jobs(workflow, 0)

    def _forget_jobs(self, workflow: Workflow, first_part: int) -> None:
        for number in count(first_part):
            if (name := f"jobs/{workflow.id}/{number}") not in self._stored:
                return
            self._stored.remove(name)
            self._deleted.append(name)

    def _parts_of(self, workflow: Workflow) -> dict[str, object]:
        jobs = list(workflow.jobs.values())
        parts: dict[str, object] = {
            f"jobs/{workflow.id}/{number}": jobs[start : start + JOBS_PER_PART]
            for number, start in enumerate(range(0, len(jobs), JOBS_PER_PART))
        }
        self._forget_jobs(workflow, len(parts))
        # The other nodes have one job each, which names them.
        nodes = {node: workflow.nodes[node] for node in workflow.siblings}
        return parts | {f"workflow/{workflow.id}": replace(workflow, jobs={}, nodes=nodes)}

    def dump(self, changed_workflows: set[str], pack: Pack) -> dict[str, bytes | None]:
        contents: dict[str, object] = {"source": self.source}
        for workflow_id in sorted(changed_workflows | {""}):
            if workflow := self.workflows.get(workflow_id):
                contents |= self._parts_of(workflow)
                self._changed_owners.add(workflow.owner)
        contents |= {f"owner/{name}": self.owners[name] for name in sorted(self._changed_owners)}
        generations = {f"marks/{each.number}": each for each in self.seen_offsets.closed}
        contents |= {name: each for name, each in generations.items() if name not in self._stored}
        if generations:
            dropped = {name for name in self._stored if name.startswith("marks/")} - set(
                generations
            )
            self._deleted += sorted(dropped)
            self._stored -= dropped
        parts: dict[str, bytes | None] = dict.fromkeys(self._deleted)
        for name, content in contents.items():
            parts[name] = pack(_encoder.encode(StoredPart(FORMAT, content)))
        self._stored.update(contents)
        self._deleted, self._changed_owners = [], set()
        return parts

    def dump_all(self, pack: Pack) -> dict[str, bytes]:
        unsaved = Store()
        unsaved.source, unsaved.seen_offsets = self.source, self.seen_offsets
        unsaved.workflows, unsaved.owners = self.workflows, self.owners
        unsaved._changed_owners = set(self.owners)
        parts = unsaved.dump(set(self.workflows), pack)
        return {name: part for name, part in parts.items() if part}

    @classmethod
    def load(cls, parts: Mapping[str, bytes]) -> Self:
        store = cls()
        for name in sorted(parts):
            kind, _, key = name.partition("/")
            if kind == "workflow":
                store.workflows[key] = _detached(_decode(parts[name], Workflow))
                _load_jobs(store.workflows[key], parts)
            elif kind == "owner":
                store.owners[key] = _detached(_decode(parts[name], Owner))
            elif kind == "marks":
                store.seen_offsets.closed.append(_decode(parts[name], Generation))
            elif kind == "source":
                store.source = _decode(parts[name], Source)
        store.seen_offsets.current = store.source.offsets
        store.seen_offsets.closed.sort(key=lambda generation: generation.number)
        store._stored.update(parts)
        return store


_encoder = msgspec.json.Encoder(enc_hook=lambda learner: learner.to_state())


def _detached(holder: Holder) -> Holder:
    """Copies undecoded memory, which would otherwise keep the whole part's text alive."""
    holder.memory = {name: text.copy() for name, text in holder.memory.items()}
    return holder


def _load_jobs(workflow: Workflow, parts: Mapping[str, bytes]) -> None:
    for number in count():
        if (part := parts.get(f"jobs/{workflow.id}/{number}")) is None:
            break
        for job in _decode(part, list[Job]):
            _share_values(job)
            workflow.jobs[job.id] = job
            if job.node is not None:
                workflow.nodes.setdefault(job.node, job.id)


def _share_values(job: Job) -> None:
    """Replaces equal values with one object, which halves the memory of a large restore."""
    job.facts = shared(job.facts)
    job.log, job.best_role, job.state = intern(job.log), intern(job.best_role), intern(job.state)
    job.host = job.host and intern(job.host)
    job.site = job.site and intern(job.site)
    job.staging_in, job.staging_out = job.staging_in or 0.0, job.staging_out or 0.0
    job.started, job.ended = job.started or 0.0, job.ended or 0.0
    job.slow_limit, job.score = job.slow_limit or 0.0, job.score or 0.0
    job.matched = job.started if job.matched == job.started else job.matched
    job.post_due = 0.0  # only a job that has ended has one
    if job.since in (job.submitted, job.started):
        job.since = job.started if job.since == job.started else job.submitted


def _decode(data: bytes, kind: type[Content]) -> Content:
    part = msgspec.json.decode(data, type=StoredPart[msgspec.Raw])
    if part.format > FORMAT:
        raise NewerSchemaError(f"its checkpoint has format {part.format}; we read up to {FORMAT}")
    return msgspec.json.decode(part.content, type=kind)
