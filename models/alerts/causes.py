"""What each cause means, and what to do about it."""

import re
import signal
from typing import Any, Final, NamedTuple

from condorwatch.models.state.structs import AttemptEvidence, Job, Problem
from condorwatch.schema.transitions import Diagnosis, Transition

LONGEST_ERROR: Final = 120  # in a summary, which is also the subject of a mail
# Such a reason quotes the whole expression, which can fill several lines.
_BY_EXPRESSION: Final = re.compile(r"The job attribute (\w+) expression '.{80}")


class Cause(NamedTuple):
    """The wording of a cause. `{}` stands for the file, URL or program, or else `unnamed`."""

    meaning: str
    advice: str
    unnamed: str = ""


CAUSES: Final = {
    "missing_input": Cause(
        "{} does not exist", "Restore {}, or correct its name in the job", "an input file"
    ),
    "missing_output": Cause(
        "{} was not written",
        "Read the job's standard error to see why it did not write {}, or correct"
        " transfer_output_files",
        "a declared output",
    ),
    "missing_executable": Cause(
        "{} was not found, or cannot be run",
        "Correct the path of {}, or transfer it or install it on the execute hosts. A script"
        " also fails like this if its #! line is wrong or has a Windows line ending",
        "a program or library",
    ),
    "out_of_space": Cause(
        "out of disk space or quota",
        "Free space where the job writes; if that is its scratch directory, raise request_disk",
    ),
    "out_of_memory": Cause(
        "out of memory", "Raise request_memory, or give each job a smaller piece of work"
    ),
    "time_limit": Cause(
        "a time limit ran out", "Raise the limit, split the work, or make the job checkpoint"
    ),
    "proxy_expired": Cause(
        "the proxy or token has expired or is missing",
        "Renew it (voms-proxy-init, htgettoken), for longer than the workflow will run",
    ),
    "certificate": Cause(
        "a certificate has expired or is not trusted",
        "Check the server's certificate, and the CA certificates and revocation lists"
        " (/etc/grid-security/certificates) on the host that connects",
    ),
    "permission": Cause(
        "access to {} was denied",
        "Check the owner and mode of {}, and the job's credentials. A program needs chmod +x",
        "a file",
    ),
    "transfer": Cause(
        "the transfer of {} failed", "Check that the server or host with {} is up", "a file"
    ),
    "script": Cause(
        "its script failed",
        "Run the script by hand in the DAG's directory; DAGMan does not keep its output",
    ),
    "submit": Cause(
        "it could not be submitted", "Check its submit file (condor_submit -dry-run - FILE)"
    ),
    "user": Cause("by a user's command", "If that was not meant, or is no longer needed"),
    "signal": Cause(
        "killed by {}",
        "If it works in a shell, compare what differs under HTCondor: resource limits such as"
        " open file descriptors and stack size (ulimit -a), the umask, and the environment",
        "a signal",
    ),
    "exit_code": Cause("{}", "Read the job's standard error and output", "it exited with an error"),
    "other": Cause("{}", "See the reason in the evidence", "HTCondor gave no reason"),
}
# What to do in place of reading a job's standard error, by `Diagnosis.standard_error`.
WITHOUT_STANDARD_ERROR: Final = {
    "unnamed": "The job has no error file, so its standard error is lost. To keep it, add"
    " error = job.$(Cluster).$(Process).err to its submit file",
    "empty": "Its standard error is empty, so look in its other output, or make it print each"
    " step (set -x)",
    "absent": "No error file of the job could be read. Check that its submit file names one, with"
    " error = FILE",
}


def instead_of_reading_error(evidence: dict[str, Any]) -> str | None:
    return WITHOUT_STANDARD_ERROR.get(evidence.get("standard_error") or "")


def diagnosis_of(event: Transition) -> Diagnosis:
    if event.diagnosis:
        return event.diagnosis
    return Diagnosis("signal" if event.signal else "exit_code" if event.exit_code else "other")


def attempt_evidence(job: Job, event: Transition, **extra: object) -> AttemptEvidence:
    """What this attempt adds to an alert's evidence."""
    diagnosis = diagnosis_of(event)
    extra |= {"shape": diagnosis.shape, "overwritten": diagnosis.overwritten}
    extra["standard_error"] = diagnosis.standard_error
    return AttemptEvidence(
        line=diagnosis.line,
        file=diagnosis.file,
        subjects=(diagnosis.subject,) if diagnosis.subject else (),
        exit_code=diagnosis.exit_code or event.exit_code,
        signal=diagnosis.signal or event.signal,
        reason=event.reason,
        advice=diagnosis.advice,
        host=job.host,
        extra={name: value for name, value in extra.items() if value},
    )


def explain(problem: Problem) -> tuple[str, str]:
    """The cause in a few words, and the first thing to do, without a full stop."""
    evidence = problem.evidence
    cause = CAUSES.get(problem.cause or "") or Cause(
        f"{problem.cause}".replace("_", " "), CAUSES["other"].advice
    )
    names = evidence.get("subjects") or []
    name = names[0] + (" (and others)" if len(names) > 1 else "") if names else cause.unnamed
    if problem.cause == "signal" and evidence.get("signal"):
        name = _signal_name(evidence["signal"])
    elif problem.cause == "exit_code" and evidence.get("exit_codes"):
        name = "exit code " + ", ".join(map(str, evidence["exit_codes"]))
    elif problem.cause == "other":
        name = evidence.get("reason") or evidence.get("line") or name
    definite = name if names else f"the {cause.unnamed.partition(' ')[2]}"
    advice = cause.advice.replace("{}", definite)
    if instead := instead_of_reading_error(evidence):
        if problem.cause == "exit_code":
            advice = instead
        elif problem.cause == "missing_output":
            advice = f"Make the job write {definite}, or correct transfer_output_files. {instead}"
    if problem.cause == "other" and (policy := _BY_EXPRESSION.match(name)):
        name = f"its {policy[1]} expression became true"
        advice = "Compare the job's events with that expression, which is quoted in the evidence"
    advice = evidence.get("rule_advice") or advice
    meaning = cause.meaning.replace("{}", name)
    if evidence.get("shape") and (error := _shortened(evidence.get("line") or "")):
        if problem.cause in ("exit_code", "other", "script"):
            meaning = error
        elif cause.unnamed and not names:
            meaning += f" ({error})"
    if evidence.get("overwritten"):
        file = evidence.get("file") or "its standard error"
        gone = (
            f"The evidence is gone, because a later job or attempt has overwritten {file}. Put"
            " $(Cluster).$(Process) in that file's name"
        )
        advice = (
            gone if problem.cause in ("exit_code", "other") else f"{advice.rstrip('.')}. {gone}"
        )
    elif problem.cause == "exit_code" and evidence.get("file"):
        advice = f"Read {evidence['file']}"
    if producer := evidence.get("producer"):
        advice = f"Fix {producer} first: it exited 0 without writing that file"
    return meaning, advice.rstrip(".")


def _shortened(line: str) -> str:
    """Keeps both ends, since a long path or prefix may come before the error itself."""
    if len(line) <= LONGEST_ERROR:
        return line
    return f"{line[: LONGEST_ERROR // 2].rstrip()} ... {line[-LONGEST_ERROR // 2 :].lstrip()}"


def _signal_name(number: int) -> str:
    """Names only the signals whose numbers are the same on every platform."""
    same_everywhere = (1, 2, 3, 4, 6, 8, 9, 11, 13, 14, 15, 24, 25)
    name = f" ({signal.Signals(number).name})" if number in same_everywhere else ""
    return f"signal {number}{name}"
