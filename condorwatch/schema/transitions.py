"""The transitions topic: the events that a shipper sends to the engine."""

from typing import Annotated, Final

import msgspec
from msgspec import Meta, Struct

from condorwatch.schema.shape import Shape

SCHEMA: Final = 1
LAST_TIMESTAMP: Final = 2.0**33  # in the year 2242
FUTURE_SLACK_S: Final = 3600  # how far ahead a clock may be; Kafka's own default limit too

Timestamp = Annotated[float, Meta(ge=0, le=LAST_TIMESTAMP, description="Unix seconds")]
Seconds = Annotated[float, Meta(ge=0, le=LAST_TIMESTAMP)]
LARGEST_AMOUNT: Final = 2**53  # beyond any real size, and exact as a float
Amount = Annotated[int, Meta(ge=0, le=LARGEST_AMOUNT)]
Cores = Annotated[float, Meta(ge=0, le=LARGEST_AMOUNT)]
Detail = dict[str, str | int | float | bool]


class Event:
    """The values of `Transition.event`. The engine ignores those that it does not know."""

    # A job. `workflow` and `job` are set, and `node` where it has one.
    SUBMITTED: Final = "submitted"
    QUEUED_IN: Final = "queued_in"  # it has a slot, and waits in the access point's transfer queue
    STAGING_IN: Final = "staging_in"  # input transfer began
    STARTED: Final = "started"  # host, slot, site
    QUEUED_OUT: Final = "queued_out"  # its program has ended, and its output waits in that queue
    STAGING_OUT: Final = "staging_out"  # output transfer began
    STAGED_OUT: Final = "staged_out"  # it ended; after a checkpoint's transfer, the job runs on
    SUCCEEDED: Final = "succeeded"  # cpu, usage; a diagnosis only if files show that it failed
    FAILED: Final = "failed"  # exit_code or signal, cpu, usage, diagnosis
    EVICTED: Final = "evicted"  # any return to the queue: reason, usage; exit_code or signal
    HELD: Final = "held"  # code, subcode, reason, diagnosis; usage if it had run
    RELEASED: Final = "released"
    REMOVED: Final = "removed"  # reason; a diagnosis unless DAGMan removed it
    SAMPLED: Final = "sampled"  # usage: the memory of a running job, which has grown a good deal
    SUSPENDED: Final = "suspended"
    RESUMED: Final = "resumed"
    DISCONNECTED: Final = "disconnected"
    RECONNECTED: Final = "reconnected"  # host, slot
    ERROR: Final = "error"  # an error from the starter: reason, host, slot
    GRID_SUBMITTED: Final = "grid_submitted"  # detail: resource, grid_job
    RESOURCE_DOWN: Final = "resource_down"  # detail: resource
    RESOURCE_UP: Final = "resource_up"  # detail: resource
    OBSERVED: Final = "observed"  # in the queue: cpu if it runs, reason if no slot matches
    VANISHED: Final = "vanished"  # not in the queue, though the logs show no end
    BELATED: Final = "belated"  # logged an hour or more after its end; detail: event

    # A cluster that is materialized late. `job` is its first job, which may not exist.
    FACTORY_PAUSED: Final = "factory_paused"  # reason; cause `user` after condor_hold
    FACTORY_RESUMED: Final = "factory_resumed"
    FACTORY_ENDED: Final = "factory_ended"  # no more jobs: reason; detail: jobs, complete, paused

    # A DAG node. `workflow` and `node` are set; `job` may be None.
    PRE_FAILED: Final = "pre_failed"  # exit_code or signal, diagnosis
    POST_SUCCEEDED: Final = "post_succeeded"
    POST_FAILED: Final = "post_failed"  # exit_code or signal, diagnosis
    SUBMIT_FAILED: Final = "submit_failed"  # one attempt: reason, diagnosis

    # A workflow. `job` is DAGMan's own, where known.
    WORKFLOW: Final = "workflow"  # `about`: sent before the id is used; may be repeated freely
    WORKFLOW_QUEUED: Final = "workflow_queued"  # DAGMan's own job was submitted
    WORKFLOW_STARTED: Final = "workflow_started"
    WORKFLOW_INTERRUPTED: Final = "workflow_interrupted"  # DAGMan died and will be restarted
    WORKFLOW_ENDED: Final = "workflow_ended"  # exit_code, reason; cause `user` and detail: halted
    # Either of those two may have the detail `aborted_by`: the node of ABORT-DAG-ON.
    WORKFLOW_REFUSED: Final = "workflow_refused"  # this DAGMan found another running, and exits
    PROGRESS: Final = "progress"  # detail: total, done, pre, queued, post, ready, unready, failed

    # The source. `workflow` may be empty.
    MATCHED: Final = "matched"  # by the negotiator: job, host, slot
    ROUTED: Final = "routed"  # one routing step of a CE job; detail: routed_job, ce_job, batch_id
    DAEMON_FAULT: Final = "daemon_fault"  # diagnosis, detail
    DAEMON_RECOVERED: Final = "daemon_recovered"  # diagnosis (the cause that is over), detail
    FAULT: Final = "fault"  # reason; detail: problem, subject, and optionally count, advice
    FAULT_CLEARED: Final = "fault_cleared"  # detail: problem, subject
    SURVEYED: Final = "surveyed"  # only its offset matters: the history has been read so far
    TICK: Final = "tick"  # nothing more up to `time`, except for the workflows in `behind`
    CLOCK_STEPPED: Final = "clock_stepped"  # for good; `time` is the new time; detail: by (seconds)
    CLOSED: Final = "closed"  # the source has ended on purpose
    # These two come alone in a record, and not from the shipper. The next tick undoes them.
    RETIRED: Final = "retired"  # from `condorwatch retire`
    EXPIRED: Final = "expired"  # from a worker; detail: seen, when the last record was sent


class Role:
    """The values of `Transition.role`: the kind of log that a transition came from."""

    NODES: Final = "nodes"  # a DAG's node log
    JOB: Final = "job"  # a job's own log
    GLOBAL: Final = "global"  # the schedd's event log
    DAGMAN: Final = "dagman"  # dagman.out or jobstate.log: second-hand, with late timestamps
    QUEUE: Final = "queue"  # a job ad, from the queue or the history
    DAEMON: Final = "daemon"


class Resources(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a job requests, or what its slot was given. None is unknown. An MB is 2**20 bytes."""

    memory_mb: Amount | None = None
    disk_mb: Amount | None = None
    cpus: Amount | None = None
    gpus: Amount | None = None


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one attempt used. None is unknown. Its CPU time is the transition's `cpu`.

    A hold repeats the usage of the eviction that HTCondor may log just before it.
    """

    memory_mb: Amount | None = None  # the peak
    disk_mb: Amount | None = None  # the peak, rounded up
    cpus: Cores | None = None  # HTCondor's recent average; `cpu` is a better guide to the whole
    sent_bytes: Amount | None = None  # by the job: its output
    received_bytes: Amount | None = None
    requested: Resources | None = None  # for this attempt, so it overrules `JobFacts.requests`
    allocated: Resources | None = None  # its slot's, or the limit that a reason names
    gpus: Cores | None = None  # the average
    gpu_memory_mb: Amount | None = None
    # Only job ads give these two. An event log has an event for each step of a transfer.
    transfer_queue_seconds: Seconds | None = None
    transfer_seconds: Seconds | None = None


class WorkflowFacts(Struct, frozen=True, omit_defaults=True, gc=False):
    """A DAG, a sub-DAG, or the plain clusters of one piece of work. A rescue keeps the id."""

    id: str
    name: str
    path: str = ""  # its directory
    owner: str | None = None
    dag: bool = False
    parent: str | None = None  # the workflow whose node this sub-DAG is
    nodes: int | None = None  # those that must succeed for the DAG to be done
    cluster: int | None = None  # DAGMan's own, or that of a cluster that only the global log shows
    alias: str | None = None  # its id once the start of its log is gone; only 0.1.0 sends it
    resubmit: tuple[str, ...] = ()  # the words of the command that resumes this DAG
    resubmit_in: str = ""  # the absolute directory in which that command must run
    schedd: str | None = None  # the name that condor_q -name takes, if readers may need it
    has_memory_retries: bool | None = None  # its HTCondor knows retry_request_memory; None: unknown
    shape: Shape | None = None  # of a DAG whose files could all be read


class JobFacts(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the DAG, the submit description or the job ad say of a job."""

    type: str = "job"
    arguments: str | None = None  # a digest, never the text
    run_limit: Seconds | None = None
    queue_limit: Seconds | None = None
    unmatchable: bool = False  # its requirements are false whatever the slot
    deferred: bool = False  # it is meant to wait: deferral_time or a cron schedule
    post: bool = False  # a POST script decides the node's outcome
    retries: int = 0
    subdag: str | None = None  # the workflow that this node runs; "" if that is unknown
    service: bool = False  # a SERVICE or PROVISIONER node, which runs until DAGMan removes it
    unless_exit: int | None = None  # DAGMan does not retry the node after this exit code
    tolerance: int = 0  # how many of the node's jobs may fail while the node still succeeds
    cluster_size: int | None = None  # the jobs that a late-materialized cluster will have in all
    work: str | None = None  # a digest that is equal when the same plain job is submitted again
    success_abort: int | None = None  # the exit code with which ABORT-DAG-ON ends the DAG well
    requests: Resources | None = None  # those that are plain numbers
    retry_memory_mb: tuple[Amount, ...] = ()  # its retry_request_memory
    level: Annotated[int, Meta(ge=0, le=1000)] = 0  # its node's, in the DAG's shape


class Producer(Struct, frozen=True, gc=False):
    """A node's job that exited 0 without a file that its child then missed."""

    job: str
    node: str
    type: str


class Diagnosis(Struct, frozen=True, omit_defaults=True, gc=False):
    """Why something went wrong, as diagnosed on the access point."""

    cause: str
    permanent: bool | None = None
    line: str | None = None  # the one line that shows it, capped and masked
    file: str | None = None  # where that line is
    subject: str | None = None  # the file, URL, program or limit that it concerns
    advice: str | None = None  # from the rule, in place of the cause's usual advice
    exit_code: int | None = None  # the program's own, where a wrapper hid it
    signal: int | None = None
    missing_outputs: tuple[str, ...] = ()  # with cause `missing_output`, on a job that exited 0
    record_missing: bool = False  # it should have left a Kickstart record
    expected: bool = False  # no fault: submitted on hold, or spooling
    producer: Producer | None = None  # the job that should have made `subject`, if not reported yet
    crashed: bool = False  # it exited 0, but `line` shows that its program crashed
    shape: str | None = None  # a checksum of `line` without its numbers, paths and names
    overwritten: bool = False  # a later job or attempt has written `file`, so the evidence is gone
    # Why the job's standard error is no help: "unnamed" (it has no such file), "empty" or "absent".
    standard_error: str | None = None


class Plan:
    """The values of `PolicyVerdict.plan`: what a job's own policy makes of a hold or eviction."""

    RELEASE: Final = "release"  # periodic_release will release it
    NO_RELEASE: Final = "no_release"  # its periodic_release has run out, or does not apply
    UNKNOWN: Final = "unknown"  # it has a policy that could not be evaluated, so time decides
    CONTINUE: Final = "continue"  # it went back to the queue by design: a checkpoint, or a cron job
    RETRY: Final = "retry"  # it failed, and gets a limited number of further attempts


class PolicyVerdict(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the job's own policy will do next, by HTCondor's ClassAd evaluator."""

    plan: str
    after: Seconds = 0  # how long the hold lasts before its release
    futile_for: Seconds = 0  # how long it has been held and released again with nothing gained
    by_site: bool = False  # it is SYSTEM_PERIODIC_RELEASE that will release it


class Mismatch(Struct, frozen=True, omit_defaults=True, gc=False):
    """Why no slot of the pool could run a job, even if all were free."""

    line: str  # such as "asks for 64 GB of memory; the largest machine has 16 GB"
    pool_grows: bool = False  # slots come on demand, or the job may flock, so one may yet appear


class Transition(Struct, omit_defaults=True, gc=False):
    """One event. Its `log` and `offset` identify it, so that it counts once if it is resent.

    Offsets rise strictly within a log. A transition without a `log` must be safe to repeat.
    """

    time: Timestamp
    event: str
    log: str = ""
    offset: int = 0
    role: str = ""
    job: str | None = None  # "4131.0"
    workflow: str = ""
    node: str | None = None
    host: str | None = None
    slot: str | None = None
    exit_code: int | None = None
    signal: int | None = None
    cpu: Seconds | None = None
    code: int | None = None
    subcode: int | None = None
    reason: str | None = None
    facts: JobFacts | None = None  # on `submitted`, or else on the first that names the job
    diagnosis: Diagnosis | None = None
    detail: Detail | None = None
    about: WorkflowFacts | None = None
    behind: tuple[str, ...] = ()
    policy: PolicyVerdict | None = None  # on `held` and `evicted`, if the job has a policy for it
    mismatch: Mismatch | None = None  # on `observed`, with the negotiator's `reason`
    usage: Usage | None = None  # at the end of an attempt, and on `sampled`
    site: str | None = None  # the resource or site name of a glidein, on `started`


class Batch(Struct):
    """One record, keyed by `source`: the next few transitions of that source."""

    schema: int
    source: str
    transitions: list[Transition]


class BadRecordError(ValueError):
    """The record is not a batch. It is skipped whole."""


class NewerSchemaError(ValueError):
    """A later release wrote the record."""


class _Versioned(Struct):
    schema: int


_batch_decoder = msgspec.json.Decoder(Batch)


def encode_batch(source: str, transitions: list[Transition]) -> bytes:
    return msgspec.json.encode(Batch(SCHEMA, source, transitions))


def decode_batch(value: bytes, sent_at: float = LAST_TIMESTAMP) -> Batch:
    """Validates a record. `sent_at` is Kafka's timestamp, so a replay validates it the same way."""
    try:
        batch = _batch_decoder.decode(value)
    except (ValueError, RecursionError) as error:
        _refuse_newer(value)
        raise BadRecordError(str(error)) from None
    if batch.schema != SCHEMA:
        _refuse_newer(value)
        raise BadRecordError(f"there is no schema {batch.schema}")
    if max([each.time for each in batch.transitions], default=0) > sent_at + FUTURE_SLACK_S:
        raise BadRecordError("it has a timestamp from the future")
    return batch


def _refuse_newer(value: bytes) -> None:
    try:
        schema = msgspec.json.decode(value, type=_Versioned).schema
    except (ValueError, RecursionError):
        return
    if schema > SCHEMA:
        raise NewerSchemaError(f"it has schema {schema}, and this release reads up to {SCHEMA}")
