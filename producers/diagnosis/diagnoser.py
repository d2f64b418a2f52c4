"""Gives each failure, hold and removal a cause, and masks the secrets in what is quoted."""

import os
from dataclasses import dataclass

from msgspec.structs import replace

from condorwatch.caches import LruCache
from condorwatch.producers.diagnosis.crash import find_crash
from condorwatch.producers.diagnosis.declared_outputs import DeclaredOutputs
from condorwatch.producers.diagnosis.error_line import OutputRules
from condorwatch.producers.diagnosis.exit_status import (
    diagnose_failure,
    from_match,
    from_output,
    or_out_of_memory,
)
from condorwatch.producers.diagnosis.hold_reason import (
    ROUTINE_VACATES,
    USER_HOLD,
    ReasonRules,
    is_by_dagman,
    is_by_owner,
    is_expected,
)
from condorwatch.producers.diagnosis.job_output import JobOutput
from condorwatch.producers.diagnosis.logged_jobs import cluster_of
from condorwatch.producers.diagnosis.own_output import OwnOutput
from condorwatch.producers.diagnosis.pegasus_wrappers import cluster_succeeded
from condorwatch.producers.diagnosis.rules.table import Rule, Weight
from condorwatch.producers.diagnosis.script_output import script_output
from condorwatch.producers.formats.usage import KB_PER_MB, amount, with_peak
from condorwatch.producers.masking import excerpt, masked, name_excerpt
from condorwatch.producers.submit.description import Description
from condorwatch.schema.transitions import Diagnosis, Event, Role, Transition
from condorwatch.settings.diagnosis import DiagnosisSettings
from condorwatch.text import as_text

MAX_NODES_REMEMBERED = 20_000  # bounds memory; a forgotten node counts its attempts anew
MAX_MISSING_NAMED = 20  # outputs listed in one diagnosis
SAME_START_S = 30  # an error and a hold this close together belong to one start

# A missing output is only a symptom of these.
_BEHIND_MISSING_OUTPUT = (
    *("missing_executable", "missing_input", "permission", "out_of_memory", "out_of_space"),
    *("proxy_expired", "certificate", "signal"),
)
_ENDINGS = (Event.SUCCEEDED, Event.FAILED)
_CANNOT_START = ("missing_executable", "missing_input", "permission")
_BEHIND_REFUSAL = ("proxy_expired", "certificate", "out_of_space", "permission")
_ENDED_BY_BATCH_SYSTEM = ("time_limit", "out_of_memory")  # HTCondor may be told of exit 0
_STAND_IN_EXECUTABLE = "condor_exec.exe"  # what HTCondor calls the program that it transferred


@dataclass(slots=True)
class _Attempt:
    """What is known of a node's newest attempt, or of a plain job, from all of its logs."""

    job: str | None = None
    retry: int = -1
    ended: tuple[str, int | None, int | None] | None = None
    ending: Diagnosis | None = None
    hold: Diagnosis | None = None
    unstarted: tuple[float, Diagnosis] | None = None  # when it could not start, and why
    peak_mb: int | None = None  # by its Kickstart records

    def for_job(self, job: str | None) -> "_Attempt":
        """Moves on to a new job's attempt. A late event of an earlier one gets a blank record."""
        if job and job != self.job:
            cluster, earlier = cluster_of(job), cluster_of(self.job)
            if cluster < earlier:
                return _Attempt(retry=max(self.retry - 1, 0))
            self.job, self.retry = job, self.retry + (cluster > earlier)
            self.ended = self.ending = self.hold = self.unstarted = self.peak_mb = None
        return self


class Diagnoser:
    """Diagnoses transitions, reading the job's own files where its description names them."""

    def __init__(self, settings: DiagnosisSettings) -> None:
        def site_rules(other: str) -> list[Rule]:
            chosen = (rule for rule in settings.rules if rule.where != other)
            return [Rule(r.cause, r.permanent, r.pattern, Weight.SURE, r.advice) for r in chosen]

        self._excerpts = settings.excerpts
        self._reasons = ReasonRules(site_rules(other="output"))
        self._output_rules = OutputRules(site_rules(other="reason"))
        self._declared = DeclaredOutputs(self._output_rules)
        self._own = OwnOutput(self._output_rules)
        self._attempts: LruCache[_Attempt] = LruCache(MAX_NODES_REMEMBERED)

    def diagnose(
        self, transition: Transition, description: Description | None, *, live: bool
    ) -> None:
        """Sets `diagnosis` and masks `reason`, in place. It applies `success_exit_code` too.

        `live` says that the event has only just happened, so the files on disk are this attempt's.
        """
        if description and description.success_code and not transition.node:
            _apply_success_code(transition, description.success_code)  # DAGMan ignores it
        if diagnosis := transition.diagnosis or self._find_cause(transition, description, live):
            if diagnosis.cause == "missing_input" and diagnosis.subject and description:
                producer = self._declared.producer_of(diagnosis.subject, description)
                diagnosis = replace(diagnosis, producer=producer)
            transition.diagnosis = self._masked(diagnosis)
        if transition.reason:
            transition.reason = excerpt(transition.reason)

    def _find_cause(
        self, t: Transition, description: Description | None, live: bool
    ) -> Diagnosis | None:
        match t.event:
            case Event.SUCCEEDED if description is None or description.facts.subdag is not None:
                return None
            case Event.SUCCEEDED | Event.FAILED:
                return self._ending(t, description, live)
            case Event.HELD:
                hold = self._attempt_of(t).hold = self._hold(t, description, live)
                return hold
            case Event.REMOVED:
                return self._removal(t)
            case Event.EVICTED if t.exit_code or t.signal:
                return self._failure(t, description, live)
            case Event.EVICTED if t.reason and t.code not in ROUTINE_VACATES:
                found = self._by_reason(t)
                return None if found.cause in ("other", "user") else found
            case Event.ERROR:
                return self._by_reason(t)
            case Event.SUBMIT_FAILED:
                found = self._by_reason(t)
                if found.cause in _BEHIND_REFUSAL:
                    return found
                return Diagnosis("submit", line=found.line, subject=found.subject)
            case Event.PRE_FAILED | Event.POST_FAILED:
                return self._script(t, description)
        return None

    def _attempt_of(self, t: Transition) -> _Attempt:
        return self._attempts.get((t.workflow, t.node or t.job), _Attempt).for_job(t.job)

    def _output_of(self, t: Transition, description: Description, live: bool) -> JobOutput:
        attempt = self._attempt_of(t)
        output = self._own.of(t, description, max(attempt.retry, 0), live)
        if t.event in _ENDINGS and output.files.under_kickstart:
            own = (record for record in output.records if record.job in (None, t.job))
            attempt.peak_mb = amount(max((each.peak_kb for each in own), default=0), KB_PER_MB)
        return output

    def _failure(self, t: Transition, description: Description | None, live: bool) -> Diagnosis:
        output = self._output_of(t, description, live) if description else None
        found = diagnose_failure(self._output_rules, output, t.exit_code, t.signal)
        found = or_out_of_memory(found, t)
        return _or_missing_program(found, output.files.executable) if output else found

    def _ending(
        self, t: Transition, description: Description | None, live: bool
    ) -> Diagnosis | None:
        attempt = self._attempt_of(t)
        if attempt.ended != (ended := (t.event, t.exit_code, t.signal)) or not t.job:
            attempt.ended = ended
            if t.event == Event.SUCCEEDED and description:
                crash = self._own.crash_of(t, description, max(attempt.retry, 0), live)
                attempt.ending = crash or self._success(t, description, live)
            else:
                attempt.ending = self._failure(t, description, live)
        if attempt.peak_mb:  # it is exact, where HTCondor's samples miss a short peak
            t.usage = with_peak(t.usage, attempt.peak_mb)
        return attempt.ending

    def _success(self, t: Transition, description: Description, live: bool) -> Diagnosis | None:
        if not description.checked or not (live or self._declared.worth_checking(description)):
            return None
        output = self._output_of(t, description, live)
        files = output.files
        missing: tuple[str, ...] = ()
        if files.under_kickstart:
            if output.failed_record or cluster_succeeded(output.output or "") is False:
                return diagnose_failure(self._output_rules, output, None, None)
            if not output.records and _should_have_record(output):
                found = diagnose_failure(self._output_rules, output, None, None)
                if found.cause in _ENDED_BY_BATCH_SYSTEM:
                    return found
                return Diagnosis("other", file=output.output_path or None, record_missing=True)
            for record in output.records:
                rules, stream = self._output_rules, record.stream
                crash = find_crash(rules, stream("stderr"))
                if crash := crash or find_crash(rules, stream("stdout"), in_output=True):
                    return from_output(crash, output.output_path, crashed=True)
            missing = tuple(name for record in output.records for name in record.missing_outputs)
        elif files.declared:
            missing = self._declared.missing(description, files, t, live)
        if not missing:
            return None
        named = missing[:MAX_MISSING_NAMED]
        return Diagnosis("missing_output", True, subject=missing[0], missing_outputs=named)

    def _by_reason(self, t: Transition) -> Diagnosis:
        found = from_match(self._reasons.find_cause(t.reason or "", t.code, t.subcode))
        if found.cause in _CANNOT_START and t.job:
            self._attempt_of(t).unstarted = t.time, found
        return found

    def _hold(self, t: Transition, description: Description | None, live: bool) -> Diagnosis:
        if is_expected(t.reason or "", t.code):
            return Diagnosis("other", False, expected=True)
        hold = self._by_reason(t)
        if hold.cause == "missing_output" and (unstarted := self._attempt_of(t).unstarted):
            when, why = unstarted
            hold = why if t.time - when <= SAME_START_S else hold
        if hold.subject and hold.subject.endswith(_STAND_IN_EXECUTABLE):
            executable = description.files(t.job).executable if description else None
            hold = replace(hold, subject=executable)
        if description is None:
            return hold
        if hold.cause == "missing_input":
            return _or_missing_program(hold, description.files(t.job).executable)
        if hold.cause in ("missing_output", "exit_code", "signal"):
            own = self._failure(t, description, live)
            held_for = os.path.basename(hold.subject or "")
            same_file = own.subject and os.path.basename(own.subject) == held_for
            if own.cause in _BEHIND_MISSING_OUTPUT and not same_file:
                return own
            if own.shape:
                return replace(hold, line=own.line, file=own.file, shape=own.shape)
            return replace(hold, standard_error=own.standard_error)
        return hold

    def _removal(self, t: Transition) -> Diagnosis | None:
        if not t.reason:  # old versions give none for condor_rm, and DAGMan's files never do
            return None if t.role == Role.DAGMAN else Diagnosis("user")
        if is_by_dagman(t.reason):
            return None
        if is_by_owner(t.reason):
            return from_match(self._reasons.find_cause(t.reason, USER_HOLD))
        return self._by_reason(t)

    def _script(self, t: Transition, description: Description | None) -> Diagnosis:
        when = "POST" if t.event == Event.POST_FAILED else "PRE"
        if when == "POST":
            attempt = self._attempt_of(t)
            own = attempt.ending or attempt.hold
            explains = own and (own.file or own.cause not in ("exit_code", "other"))
            if own and explains and not own.record_missing:
                return replace(own, missing_outputs=(), crashed=False)
        script = description and description.group.script(description.name, when)
        found = Diagnosis("script", subject=script or None)
        if description and (files := description.script_output(when)):
            text, path = script_output(files, t.node or "", when, t.time)
            if match := self._output_rules.find_cause(text):
                shape = from_output(match, path).shape
                return replace(found, line=match.line, file=path, shape=shape)
        return found

    def _masked(self, diagnosis: Diagnosis) -> Diagnosis:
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
    """A missing file that is the job's own program is a missing executable, not an input."""
    name = as_text(os.path.basename(executable))
    if name and found.cause == "missing_input" and os.path.basename(found.subject or "") == name:
        return replace(found, cause="missing_executable")
    return found


def _apply_success_code(t: Transition, success_code: int) -> None:
    if t.event == Event.FAILED and t.exit_code == success_code:
        t.event, t.exit_code = Event.SUCCEEDED, None
    elif t.event == Event.SUCCEEDED:
        t.event, t.exit_code = Event.FAILED, 0


def _should_have_record(output: JobOutput) -> bool:
    """Whether a Kickstart record should be there. An absent file may just not have been copied."""
    files = output.files
    if output.overwritten:
        return False
    if output.output is None and files.output != (os.devnull,):
        return False
    return files.wrapped or (files.computes and not output.output and not output.error)
