"""The engine's state. Checkpoints store these structs, so fields may only be appended."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final

from msgspec import Raw, Struct, field

from condorwatch.models.state.windows import Windows
from condorwatch.schema.alerts import JobRef, Severity
from condorwatch.schema.status import Counts
from condorwatch.schema.transitions import Diagnosis, JobFacts, Transition, WorkflowFacts

NEVER: Final = 1e18

IDLE: Final = "idle"
RUNNING: Final = "running"
HELD: Final = "held"
SUCCEEDED: Final = "succeeded"
FAILED: Final = "failed"
REMOVED: Final = "removed"
HALTED: Final = "halted"  # of a DAG only
LOST: Final = "lost"
UNKNOWN: Final = "unknown"  # of a workflow whose logs stopped without an end

if TYPE_CHECKING:
    Remembered = Any
else:
    Remembered = Raw  # it is loaded as text, and becomes its detector's struct in `Memory.of`


@lru_cache(1024)
def shared(facts: JobFacts) -> JobFacts:
    """One object for equal facts, which a million jobs would each have a copy of."""
    return facts


class Job(Struct, array_like=True, omit_defaults=True, gc=False):
    """One job. Times are Unix seconds, or 0 where the event was not seen."""

    id: str  # empty for a node that failed without a job
    node: str | None
    facts: JobFacts
    since: float  # when it entered its state
    log: str = ""  # the log that reported that change
    best_role: str = ""  # the role of the most trusted log that has reported it
    submitted: float = 0.0
    state: str = IDLE  # running from the start of its input transfer
    changes: int = 0  # a bit for each kind of change in the second of `since`
    # The current attempt.
    staging_in: float = 0.0
    started: float = 0.0
    host: str | None = None
    slot: str | None = None
    starts: int = 0
    slow_limit: float = 0.0  # set by JobSlow: the limit that this attempt has passed
    staging_out: float = 0.0
    ended: float = 0.0
    cpu: float | None = None
    paused: bool = False  # it was suspended or disconnected, so its run time misleads
    score: float = 0.0  # set by JobScoring: how unusual the finished job was
    bounced: bool = False  # set by JobBouncing: some attempt was interrupted
    alerts: tuple[str, ...] = ()  # every kind raised for it
    causes: tuple[str, ...] = ()
    hold: Diagnosis | None = None
    failure: Transition | None = None  # while a POST script may still overrule it
    post_due: float = 0.0  # when that script's time is up
    in_transfer_queue: bool = False  # its input or output waits for its turn at the access point
    staged_out: float = 0.0  # when an output transfer last ended, which may be a checkpoint's
    matched: float = 0.0  # when its latest attempt got a slot, which later events do not correct
    site: str | None = None  # of the current attempt's glidein
    outside_sample: bool = False  # it succeeded in a very large run, and is not learned from

    @property
    def cluster(self) -> str:
        return self.id.partition(".")[0]

    @property
    def key(self) -> str:
        return self.id or f"node {self.node}"

    def note_cause(self, diagnosis: Diagnosis | None) -> None:
        if diagnosis and diagnosis.cause not in self.causes:
            self.causes += (diagnosis.cause,)


class NodeFailures(Struct):
    """A node whose latest attempt went wrong."""

    cluster: str = ""  # of that attempt
    jobs: list[str] = []  # the keys of all its bad jobs
    failures: int = 0  # attempts that failed
    submit_failures: int = 0
    failed: bool = False
    listed: bool = False  # in an alert about retries
    hidden: bool = False  # HTCondor saw a success, so a successful POST script does not clear it
    counted: list[str] = []  # the states in which its latest attempt's bad jobs are counted


class AttemptEvidence(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one attempt adds to the evidence of the alert that it is in."""

    line: str | None = None
    file: str | None = None
    subjects: tuple[str, ...] = ()
    exit_code: int | None = None
    signal: int | None = None
    reason: str | None = None
    advice: str | None = None
    host: str | None = None
    extra: dict[str, Any] | None = None  # evidence of one detector's own


class Problem(Struct, omit_defaults=True):
    """The state of one alert, from which each of its records is made."""

    id: str
    key: str
    detector: str
    started: float
    changed: float
    severity: Severity
    cause: str | None = None
    permanent: bool | None = None
    host: str | None = None
    jobs: dict[str, JobRef] = {}
    evidence: dict[str, Any] = {}
    resolution: str | None = None
    unsent: bool = False  # it has changed since its last record
    due: float = 0.0  # when its next record is looked at; 0 if that is not planned
    sent_at: float = 0.0
    revision: int = 0
    sent_count: int = 0
    firing: bool = False  # according to its last record
    owner: str | None = None  # set if a problem of the site concerns one user
    quota: str = ""  # the name of the quota that it counts against
    shared_in: str = ""  # the key of the alert that it shares, if it has none of its own
    # Of a shared alert: its members' keys, and those that each of its jobs is in.
    members: dict[str, None] = {}
    holders: dict[str, list[str]] = {}
    attempts: dict[str, AttemptEvidence] = {}  # by job key, for a bounded number of its jobs


class Owner(Struct):
    """What is learned across one user's workflows."""

    memory: dict[str, Remembered] = {}
    workflows: int = 0
    open_alerts: int = 0
    sweeps: int = 0  # how often what is unused has been forgotten
    next_sweep: float = 0.0


class Workflow(Struct):
    """One workflow. The source itself is the one with an empty id, for the site's problems."""

    id: str
    facts: WorkflowFacts
    owner: str = ""
    now: float = 0.0  # its clock
    due: float = NEVER  # its first deadline
    deadlines: list[tuple[float, str, str]] = []  # a heap of time, timer_owner and key
    behind: bool = False  # a log of it cannot be read, so the source's clock does not move it
    started: float = 0.0  # 0 while it is only declared
    last_progress: float = field(default=0.0, name="moved")  # its own, or a sub-DAG's
    ended: float = 0.0
    outcome: str = RUNNING
    next_check: float = field(default=0.0, name="pulse")  # when the next periodic check is due
    managed: bool = False  # DAGMan is known to run it
    has_node_log: bool = False  # in this run
    scripts: int = 0  # PRE and POST scripts that are running
    done: int = 0  # nodes, or jobs where there are no nodes
    failed: int = 0  # nodes or jobs whose latest attempt failed
    total: int = 0  # by DAGMan's count
    counts: Counts = field(default_factory=Counts)
    windows: Windows = field(default_factory=Windows)
    jobs: dict[str, Job] = {}  # live ones, in the order of submission
    nodes: dict[str, str] = {}  # the first job of each node that has live jobs
    siblings: dict[str, int] = {}  # how many more live jobs such a node has, if it ever had
    awaiting_post: dict[str, list[Job]] = {}
    node_failures: dict[str, NodeFailures] = field(default_factory=dict, name="troubles")
    # Ids of ended jobs in two generations, to know their events when another log repeats them.
    finished: set[str] = set()
    finished_earlier: set[str] = set()
    finished_since: float = 0.0
    forgotten_until: float = 0.0
    removed_node: str | None = None  # the last that a user removed in this run
    problems: dict[str, Problem] = {}
    memory: dict[str, Remembered] = {}
    shared_members: dict[str, Problem] = field(default_factory=dict, name="folded")
    last_in_queue: float = field(default=0.0, name="sighted")  # when one of its jobs was listed
    lead: float = 0.0  # how far `now` is ahead of the timestamps after the clock was set back
    run_over: bool = False  # the run has ended for good, so further work begins another
    dagman: str | None = None  # the job of this run's DAGMan
    earlier_attempts: int = 0
    clusters: list[tuple[int, int]] = []  # ranges of its cluster numbers, the newest last
    factories: dict[str, int | None] = {}  # jobs yet to be materialized, by cluster, if known
    earlier_runs: int = 0  # runs of it that began before the latest

    @property
    def is_all_held(self) -> bool:
        return 0 < self.counts.held == len(self.jobs)
