"""Puts a cause on each transition that tells of trouble, and masks what leaves the node."""

import os

from msgspec.structs import replace

from condorwatch.caches import LruCache
from condorwatch.producers.diagnosis.declared_outputs import DeclaredOutputs
from condorwatch.producers.diagnosis.error_line import Outputs
from condorwatch.producers.diagnosis.exit_status import (
    from_finding,
    judge_failure,
    or_out_of_memory,
)
from condorwatch.producers.diagnosis.hold_reason import Reasons, is_by_dagman, is_expected
from condorwatch.producers.diagnosis.job_output import JobOutput
from condorwatch.producers.diagnosis.rules.table import Rule, Weight
from condorwatch.producers.masking import excerpt, masked, name_excerpt
from condorwatch.producers.submit.description import Description
from condorwatch.schema.transitions import Diagnosis, Event, Role, Transition
from condorwatch.settings.diagnosis import DiagnosisSettings
from condorwatch.text import as_text

MAX_NODES_REMEMBERED = 20_000
SAME_START_S = 30  # an error and a hold this close together belong to one start

# A missing output is only a symptom of these.
_BEHIND_MISSING_OUTPUT = (
    *("missing_executable", "missing_input", "permission", "out_of_memory", "out_of_space"),
    *("proxy_expired", "certificate", "signal"),
)
_CANNOT_START = ("missing_executable", "missing_input", "permission")
_BEHIND_REFUSAL = ("proxy_expired", "certificate", "out_of_space", "permission")
_ENDED_BY_BATCH_SYSTEM = ("time_limit", "out_of_memory")  # HTCondor may be told of exit 0
_STAND_IN_EXECUTABLE = "condor_exec.exe"  # what HTCondor calls the program that it transferred


class _Tries:
    """What is known of a node's newest try, or of a plain job. Several logs report each event."""

    __slots__ = ("ended", "ending", "hold", "job", "retry", "unstarted")

    def __init__(self) -> None:
        self.job: str | None = None
        self.retry = -1
        self.ended: tuple[str, int | None, int | None] | None = None
        self.ending: Diagnosis | None = None
        self.hold: Diagnosis | None = None
        self.unstarted: tuple[float, Diagnosis] | None = None  # when it could not start, and why


class Diagnoser:
    def __init__(self, settings: DiagnosisSettings) -> None:
        def site_rules(other: str) -> list[Rule]:
            chosen = (rule for rule in settings.rules if rule.where != other)
            return [Rule(r.cause, r.permanent, r.pattern, Weight.SURE, r.advice) for r in chosen]

        self._excerpts = settings.excerpts
        self._reasons = Reasons(site_rules(other="output"))
        self._outputs = Outputs(site_rules(other="reason"))
        self._declared = DeclaredOutputs(self._outputs)
        self._tries: LruCache[_Tries] = LruCache(MAX_NODES_REMEMBERED)

    def diagnose(
        self, transition: Transition, description: Description | None, *, live: bool
    ) -> None:
        """Sets `diagnosis` and masks `reason`, in place. A `success_exit_code` becomes a success.

        `live` says that the event has only just happened, so the files on disk are this try's.
        """
        if transition.event == Event.FAILED and _is_declared_success(transition, description):
            transition.event, transition.exit_code = Event.SUCCEEDED, None
        if transition.event == Event.SUCCEEDED and not (description and description.checked):
            return
        if diagnosis := transition.diagnosis or self._judge(transition, description, live):
            if diagnosis.cause == "missing_input" and diagnosis.subject and description:
                producer = self._declared.producer_of(diagnosis.subject, description)
                diagnosis = replace(diagnosis, producer=producer)
            transition.diagnosis = self._safe(diagnosis)
        if transition.reason:
            transition.reason = excerpt(transition.reason)

    def _judge(
        self, t: Transition, description: Description | None, live: bool
    ) -> Diagnosis | None:
        match t.event:
            case Event.SUCCEEDED | Event.FAILED:
                return self._ending(t, description, live)
            case Event.HELD:
                hold = self._tries_of(t).hold = self._hold(t, description, live)
                return hold
            case Event.REMOVED:
                return self._removal(t)
            case Event.EVICTED if t.exit_code or t.signal:
                return self._failure(t, description, live)
            case Event.EVICTED if t.reason:
                found = self._by_reason(t)
                return None if found.cause in ("other", "user") else found
            case Event.ERROR:
                return self._by_reason(t)
            case Event.SUBMIT_FAILED:
                found = self._by_reason(t)
                known = found.cause in _BEHIND_REFUSAL
                return (
                    found if known else Diagnosis("submit", line=found.line, subject=found.subject)
                )
            case Event.PRE_FAILED | Event.POST_FAILED:
                return self._script(t, description)
        return None

    def _tries_of(self, t: Transition) -> _Tries:
        tries = self._tries.get((t.workflow, t.node or t.job), _Tries)
        if t.job and t.job != tries.job:
            cluster, earlier = (_cluster(job) for job in (t.job, tries.job))
            if cluster < earlier:  # a late copy of an earlier try's event
                late = _Tries()
                late.retry = max(tries.retry - 1, 0)
                return late
            tries.retry += cluster > earlier
            tries.job, tries.ended, tries.ending, tries.hold = t.job, None, None, None
            tries.unstarted = None
        return tries

    def _streams(self, t: Transition, description: Description, live: bool) -> JobOutput:
        retry = max(self._tries_of(t).retry, 0)
        return JobOutput(description.files(t.job, retry), t.job, retry, live)

    def _failure(self, t: Transition, description: Description | None, live: bool) -> Diagnosis:
        streams = self._streams(t, description, live) if description else None
        found = or_out_of_memory(judge_failure(self._outputs, streams, t.exit_code, t.signal), t)
        return _or_missing_program(found, streams.files.executable) if streams else found

    def _ending(
        self, t: Transition, description: Description | None, live: bool
    ) -> Diagnosis | None:
        tries = self._tries_of(t)
        if tries.ended != (ended := (t.event, t.exit_code, t.signal)) or not t.job:
            tries.ended = ended
            if t.event == Event.SUCCEEDED and description:
                tries.ending = self._success(t, description, live)
            else:
                tries.ending = self._failure(t, description, live)
        return tries.ending

    def _success(self, t: Transition, description: Description, live: bool) -> Diagnosis | None:
        if not live and not self._declared.worth_checking(description):
            return None
        streams = self._streams(t, description, live)
        files = streams.files
        missing: tuple[str, ...] = ()
        if files.pegasus or files.wrapped:
            if any(record.failed for record in streams.records):
                return judge_failure(self._outputs, streams, None, None)
            if not streams.records and _owes_record(streams):
                found = judge_failure(self._outputs, streams, None, None)
                if found.cause in _ENDED_BY_BATCH_SYSTEM:
                    return found
                return Diagnosis("other", file=streams.output_path or None, record_missing=True)
            missing = tuple(name for record in streams.records for name in record.missing_outputs)
        elif files.declared:
            missing = self._declared.missing(description, files, t, live)
        if not missing:
            return None
        return Diagnosis("missing_output", True, subject=missing[0], missing_outputs=missing[:20])

    def _by_reason(self, t: Transition) -> Diagnosis:
        found = from_finding(self._reasons.judge(t.reason or "", t.code, t.subcode))
        if found.cause in _CANNOT_START and t.job:
            self._tries_of(t).unstarted = t.time, found
        return found

    def _hold(self, t: Transition, description: Description | None, live: bool) -> Diagnosis:
        if is_expected(t.reason or "", t.code):
            return Diagnosis("other", False, expected=True)
        hold = self._by_reason(t)
        if hold.cause == "missing_output" and (unstarted := self._tries_of(t).unstarted):
            when, why = unstarted
            hold = why if t.time - when <= SAME_START_S else hold
        if hold.subject and hold.subject.endswith(_STAND_IN_EXECUTABLE):
            hold = replace(
                hold, subject=description.files(t.job).executable if description else None
            )
        if description is None:
            return hold
        if hold.cause == "missing_input":
            return _or_missing_program(hold, description.files(t.job).executable)
        if hold.cause in ("missing_output", "exit_code", "signal"):
            own = self._failure(t, description, live)
            same_file = own.subject and os.path.basename(own.subject) == os.path.basename(
                hold.subject or ""
            )
            if own.cause in _BEHIND_MISSING_OUTPUT and not same_file:
                return own
            if own.line and self._outputs.is_error(own.line):
                return replace(hold, line=own.line, file=own.file)
        return hold

    def _removal(self, t: Transition) -> Diagnosis | None:
        if not t.reason:  # old versions give none for condor_rm, and DAGMan's files never do
            return None if t.role == Role.DAGMAN else Diagnosis("user")
        if is_by_dagman(t.reason):
            return None
        return self._by_reason(t)

    def _script(self, t: Transition, description: Description | None) -> Diagnosis:
        when = "POST" if t.event == Event.POST_FAILED else "PRE"
        if when == "POST":
            tries = self._tries_of(t)
            own = tries.ending or tries.hold
            if (
                own
                and not own.record_missing
                and (own.file or own.cause not in ("exit_code", "other"))
            ):
                return replace(own, missing_outputs=())
        script = description and description.family.script(description.name, when)
        return Diagnosis("script", subject=script or None)

    def _safe(self, diagnosis: Diagnosis) -> Diagnosis:
        line, subject = diagnosis.line, diagnosis.subject
        if subject and "://" in subject:
            subject = masked(subject)
        if line and subject and subject in line and name_excerpt(subject) not in masked(line):
            subject = None  # only the words around it show that it is a secret
        if not self._excerpts:
            line, subject = None, None if diagnosis.file else subject
        return replace(
            diagnosis,
            line=excerpt(line) if line else None,
            file=name_excerpt(diagnosis.file) if diagnosis.file else None,
            subject=name_excerpt(subject) if subject else None,
            missing_outputs=tuple(map(name_excerpt, diagnosis.missing_outputs)),
        )


def _or_missing_program(found: Diagnosis, executable: str) -> Diagnosis:
    """A missing file that is the job's own program is no input, wherever it was looked for."""
    name = as_text(os.path.basename(executable))
    if name and found.cause == "missing_input" and os.path.basename(found.subject or "") == name:
        return replace(found, cause="missing_executable")
    return found


def _is_declared_success(t: Transition, description: Description | None) -> bool:
    """DAGMan ignores `success_exit_code`, so it counts only outside a DAG."""
    return bool(description and not t.node and t.exit_code == description.success_code != 0)


def _cluster(job: str | None) -> int:
    number = (job or "").partition(".")[0][:12]
    return int(number) if number.isascii() and number.isdigit() else -1


def _owes_record(streams: JobOutput) -> bool:
    """A file that is not there shows nothing: it may not have been copied with the run."""
    files = streams.files
    if streams.output is None and files.output != (os.devnull,):
        return False
    return files.wrapped or (files.computes and not streams.output and not streams.error)
