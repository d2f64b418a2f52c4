"""Checks an access point: its schedd, its global event log, and the logs to be shipped."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from condorwatch.cli.checks.finding import CheckResult
from condorwatch.errors import CondorwatchError, InputError, UnreachableError
from condorwatch.producers.collector import Collector
from condorwatch.producers.schedd.client import ScheddClient, htcondor_is_here
from condorwatch.producers.schedd.messages import QueueResult, Request
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings import Settings
from condorwatch.text import plural

SCHEDD_TIMEOUT_S = 20  # somebody is waiting for the answer
READING_TIMEOUT_S = 15  # long enough to open the logs, if not to read them all
FAULTS_SHOWN = 5  # one cause often affects many logs
AMPLE_EVENT_LOG_BYTES = 100_000_000  # about 50,000 jobs
_ROTATION = "EVENT_LOG_MAX_SIZE = 100000000 and EVENT_LOG_MAX_ROTATIONS = 4"


def check_access_point(paths: Sequence[Path], settings: Settings) -> Iterator[CheckResult]:
    has_schedd = htcondor_is_here()
    if has_schedd:
        schedd = _schedd(settings)
        yield schedd
        # A configuration that stopped the child process would end this process too.
        if schedd.status == "ok":
            yield _event_log()
        else:
            has_schedd = False
            yield CheckResult("event_log", "skipped", "This check needs the schedd.")
    else:
        advice = "If this is an access point, point CONDOR_CONFIG at its configuration."
        yield CheckResult("schedd", "skipped", "HTCondor is not configured here.", advice)
        yield CheckResult("event_log", "skipped", "HTCondor is not configured here.")
    if not (paths or has_schedd):
        yield CheckResult("logs", "skipped", "No PATH was given, and there is no schedd to ask.")
        return
    try:
        yield from _logs(paths, settings)
    except CondorwatchError as error:
        yield CheckResult.of_error("logs", error)


def _schedd(settings: Settings) -> CheckResult:
    request = Request(
        interval=settings.discovery.interval,
        timeout=min(settings.discovery.timeout, SCHEDD_TIMEOUT_S),
        attributes=["ClusterId", "ProcId", "JobStatus"],
        owner=None,
        history_since=None,
        site_logs=False,
        ce_config=settings.discovery.ce_config,
    )
    with closing(ScheddClient(request)) as client:
        taken = client.take(wait=2 * SCHEDD_TIMEOUT_S)
    result = taken if isinstance(taken, QueueResult) else None
    if result and result.snapshot:
        jobs = plural(len(result.snapshot.ads), "job")
        return CheckResult("schedd", "ok", f"It answers, and has {jobs} in its queue.")
    cause = (result and result.faults.get("schedd")) or "no answer"
    return CheckResult(
        "schedd",
        "failed",
        f"Cannot query it: {cause.rstrip('.')}.",
        "Make `condor_q` work for this user: start HTCondor, or allow READ from this machine.",
        UnreachableError.exit_status,
    )


def _event_log() -> CheckResult:
    from htcondor2 import param

    if not (path := param.get("EVENT_LOG")):
        summary = "EVENT_LOG is off, so jobs without a log of their own are seen only by polling."
        advice = f"In HTCondor's configuration, set EVENT_LOG = $(LOG)/EventLog, {_ROTATION}."
        return CheckResult("event_log", "warning", summary, advice)
    if os.path.exists(path) and not os.access(path, os.R_OK):
        advice = "Run the shipper as root, or let this user read that file."
        return CheckResult("event_log", "warning", f"{path} cannot be read.", advice)
    sizes = (str(param.get(key)) for key in ("EVENT_LOG_MAX_SIZE", "MAX_EVENT_LOG"))
    size = next((int(each) for each in sizes if each.isdecimal()), 1_000_000)  # as HTCondor does
    rotations = int(param.get("EVENT_LOG_MAX_ROTATIONS", 1))
    if not (kept := size * rotations):
        return CheckResult("event_log", "ok", f"{path} is never rotated.")
    summary = f"{path} keeps {kept / 1e6:,.1f} MB in {plural(rotations, 'rotation')}"
    if kept >= AMPLE_EVENT_LOG_BYTES:
        return CheckResult("event_log", "ok", f"{summary}.")
    advice = f"In HTCondor's configuration, set {_ROTATION}; then run `condor_reconfig`."
    summary += ", so a short stop of the shipper can miss events."
    return CheckResult("event_log", "warning", summary, advice)


def _logs(paths: Sequence[Path], settings: Settings) -> Iterator[CheckResult]:
    """Reads as the shipper would, and reports the faults that it would."""
    faults: dict[object, Transition] = {}
    workflows = set()
    with closing(Collector(paths, settings)) as collector:
        for each in _first_pass(collector):
            workflows.add(each.workflow)
            if each.event in (Event.FAULT, Event.FAULT_CLEARED) and each.detail:
                faults[each.detail.get("problem"), each.detail.get("subject")] = each
        read, known = collector.progress
    standing = [each for each in faults.values() if each.event == Event.FAULT]
    findings = sorted(map(_of_fault, standing), key=lambda each: -each.exit_status)
    yield from findings[:FAULTS_SHOWN]
    if more := len(findings[FAULTS_SHOWN:]):
        yield CheckResult("logs", "warning", f"There are {more:,} more such faults.")
    if not findings:
        part = f", of {known / 1e6:,.1f} MB" if read < known else ""
        found = plural(len(workflows - {""}), "workflow")
        yield CheckResult("logs", "ok", f"Read {read / 1e6:,.1f} MB{part}, with {found}.")


def _first_pass(collector: Collector) -> Iterator[Transition]:
    """Reads until a tick says that the collector has caught up, or until the timeout."""
    deadline = time.monotonic() + READING_TIMEOUT_S
    while time.monotonic() < deadline:
        for transitions in collector.poll():
            for each in transitions:
                yield each
                if each.event == Event.TICK and not each.behind:
                    return
            if time.monotonic() > deadline:
                return
        time.sleep(0.1)


def _of_fault(fault: Transition) -> CheckResult:
    detail = fault.detail or {}
    summary = f"{detail.get('subject')}: {(fault.reason or '').rstrip('.')}."
    advice = str(detail.get("advice", "")) or None
    if detail.get("problem") in ("unreadable", "hung"):
        return CheckResult("logs", "failed", summary, advice, InputError.exit_status)
    return CheckResult("logs", "warning", summary, advice)
