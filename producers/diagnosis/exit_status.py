"""Finds the cause of a failure from the program's exit status and what it printed."""

import errno
import os
from typing import Final

from msgspec.structs import replace

from condorwatch.producers.diagnosis import pegasus_wrappers
from condorwatch.producers.diagnosis.crash import find_crash
from condorwatch.producers.diagnosis.error_line import UNKNOWN, OutputRules
from condorwatch.producers.diagnosis.error_shape import shape_of, without_numbers
from condorwatch.producers.diagnosis.job_output import JobOutput
from condorwatch.producers.diagnosis.kickstart import KickstartRecord
from condorwatch.producers.diagnosis.rules.output import OWN_TIME_LIMIT
from condorwatch.producers.diagnosis.rules.table import Rule, RuleMatch, Weight
from condorwatch.schema.transitions import Diagnosis, Transition

# Linux's numbers, whatever machine reads the logs.
SIGABRT: Final = 6
SIGKILL: Final = 9
SHELL_SIGNAL_BASE: Final = 128
_SIGNAL_CAUSES = {24: "time_limit", 25: "out_of_space"}  # SIGXCPU, SIGXFSZ
# A shell reports these as 128 + n. Other such codes are as likely to be the program's own.
_SHELL_SIGNALS = (4, 6, 7, 8, 9, 11, 15, 24, 25)
_SHELL_CAUSES = {126: "permission", 127: "missing_executable"}
_TIMED_OUT = 124  # by the `timeout` command
_CAUSES_OF_SIGNALS = ("out_of_memory", "out_of_space", "time_limit", "signal")
_ERRNO_CAUSES = {
    errno.EACCES: "permission",
    errno.EPERM: "permission",
    errno.ENOMEM: "out_of_memory",
}
_KICKSTART_LIMIT = (
    "Kickstart ended the program at its time limit: raise the checkpoint.time or maxwalltime "
    "profile (Kickstart's -k), or split the work."
)


def from_match(match: RuleMatch, file: str | None = None) -> Diagnosis:
    rule = match.rule
    return Diagnosis(rule.cause, rule.permanent, match.line, file, match.subject, rule.advice)


def from_output(match: RuleMatch, file: str, *, crashed: bool = False) -> Diagnosis:
    """A line of a job's own file. Only one that is recognised as an error has a shape."""
    shape = None if match.rule is UNKNOWN else shape_of(match.line)
    return replace(from_match(match, file), shape=shape, crashed=crashed)


def diagnose_failure(
    rules: OutputRules, output: JobOutput | None, exit_code: int | None, signal: int | None
) -> Diagnosis:
    """Why a job's program failed. Under Kickstart, the first failed record gives the cause."""
    if output is None:
        return _with_exit_status(None, exit_code, signal)
    found = _by_output(rules, output, exit_code, signal)
    return found if found.file else replace(found, standard_error=output.error_state)


def _by_output(
    rules: OutputRules, output: JobOutput, exit_code: int | None, signal: int | None
) -> Diagnosis:
    texts = [(output.error, output.error_path)]
    under_kickstart = output.files.under_kickstart
    found = None if under_kickstart else _printed(rules, output, *texts)
    if found and found.cause != UNKNOWN.cause:
        return _with_exit_status(found, exit_code, signal)
    if wrapped := _by_wrappers(rules, output):
        return wrapped
    if output.output and not output.records:
        found = _printed(rules, output, *texts, (output.output, output.output_path))
    elif under_kickstart:
        found = _printed(rules, output, *texts)
    if output.overwritten and not (found and found.shape):
        gone = _with_exit_status(None, exit_code, signal)
        return replace(gone, file=output.overwritten, overwritten=True)
    if status := pegasus_wrappers.real_status(output.error or ""):
        return replace(_with_exit_status(found, status, signal), exit_code=status)
    return _with_exit_status(found, exit_code, signal)


def or_out_of_memory(found: Diagnosis, ending: Transition) -> Diagnosis:
    """The out-of-memory killer leaves no message, so only the job's last usage shows why."""
    if found.cause != "signal" or (found.signal or ending.signal) != SIGKILL:
        return found
    match ending.detail:
        case {"used_mb": int(used), "requested_mb": int(asked), "allocated_mb": int(allocated)}:
            # A static slot can be far larger than the request, which is then not enforced.
            if used >= max(asked, allocated / 2, 1):
                line = f"Killed while using {used} MB of memory; it requested {asked} MB"
                return Diagnosis("out_of_memory", True, line, signal=found.signal)
    return found


def _by_wrappers(rules: OutputRules, output: JobOutput) -> Diagnosis | None:
    """What Kickstart and pegasus-cluster say of the program's end."""
    if output.records and (line := pegasus_wrappers.timeout_line(output.error or "")):
        rule = Rule("time_limit", True, "", advice=_KICKSTART_LIMIT)
        return from_output(RuleMatch(rule, line), output.error_path)
    if record := output.failed_record:
        return _diagnose_record(rules, record, output)
    text = output.output or ""
    task = pegasus_wrappers.failed_task(text)
    if task is None or pegasus_wrappers.cluster_succeeded(text):
        return None
    ending = f"was killed by signal {task.signal}" if task.signal else f"exited {task.exit_code}"
    line = f"Task {task.number} of the clustered job {ending}"
    found = None if task.signal else _printed(rules, output, (output.error, output.error_path))
    if found is None or found.cause == UNKNOWN.cause:
        found = Diagnosis(UNKNOWN.cause, None, line, output.output_path, shape=shape_of(line))
    found = _with_exit_status(found, task.exit_code, task.signal)
    return replace(found, exit_code=task.exit_code, signal=task.signal or found.signal)


def _diagnose_record(rules: OutputRules, record: KickstartRecord, output: JobOutput) -> Diagnosis:
    path = output.output_path
    if record.errno is not None:
        cause = _ERRNO_CAUSES.get(record.errno, "missing_executable")
        line = f"Kickstart could not start {record.program}: {os.strerror(record.errno)}"
        return Diagnosis(
            cause, True, line, path, record.program, exit_code=127, shape=shape_of(line)
        )
    texts = [(record.stream("stderr"), path), (record.stream("stdout"), path)]
    diagnosis = _with_exit_status(_printed(rules, output, *texts), record.exit_code, record.signal)
    return replace(diagnosis, exit_code=record.exit_code, signal=record.signal or diagnosis.signal)


def _printed(
    rules: OutputRules, output: JobOutput, *texts: tuple[str | None, str]
) -> Diagnosis | None:
    """What standard error says; or standard output, if that alone names a cause."""
    (error, error_path), *rest = texts
    found = _first_cause(rules, output, error)
    if not found or (found.rule.cause == UNKNOWN.cause and _is_uninformative(found.rule)):
        for text, path in rest:
            other = _first_cause(rules, output, text)
            says_more = other and (other.rule.cause != UNKNOWN.cause or not found)
            if other and other.rule is not UNKNOWN and says_more:
                return from_output(other, path)
    return from_output(found, error_path) if found else None


def _first_cause(rules: OutputRules, output: JobOutput, text: str | None) -> RuleMatch | None:
    """A file that a later step misses is one that a crashed step did not write."""
    if not text:
        return None
    usual = output.usual_lines

    def is_usual(line: str) -> bool:
        return bool(usual) and without_numbers(line) in usual

    found = rules.find_cause(text, is_usual)
    if found is None or found.rule is UNKNOWN or found.rule.cause == "missing_input":
        before = text.rpartition(found.line)[0] if found else text
        crash = find_crash(rules, before)
        if crash and not is_usual(crash.line):
            return crash
    return found


def _is_uninformative(rule: Rule) -> bool:
    return rule is UNKNOWN or rule.weight is Weight.ECHO


def _with_exit_status(
    found: Diagnosis | None, exit_code: int | None, signal: int | None
) -> Diagnosis:
    found = found or Diagnosis(UNKNOWN.cause)
    explained = found.cause != UNKNOWN.cause
    if exit_code and exit_code - SHELL_SIGNAL_BASE in _SHELL_SIGNALS:
        signal = exit_code - SHELL_SIGNAL_BASE
        found = replace(found, signal=signal)
    if signal:
        cause = _SIGNAL_CAUSES.get(signal)
        # An uncaught exception aborts, so what was printed before that is the cause.
        if not cause and (found.cause in _CAUSES_OF_SIGNALS or (explained and signal == SIGABRT)):
            return found
        quoted = Diagnosis("signal", signal=found.signal) if explained else found
        return replace(quoted, cause=cause or "signal", permanent=True if cause else None)
    if exit_code == _TIMED_OUT and not explained:
        return replace(found, cause="time_limit", permanent=None, advice=OWN_TIME_LIMIT)
    if cause := _SHELL_CAUSES.get(exit_code or 0):
        if not explained and not found.advice:
            return replace(found, cause=cause, permanent=True)
        if cause == "missing_executable" and found.cause == "missing_input":
            return replace(found, cause=cause, advice=None)
    return found
