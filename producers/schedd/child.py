"""The process that talks to HTCondor: it takes a `Request`, and prints messages as JSON lines.

It is a process because the bindings hold the interpreter's lock while they wait for a schedd.
"""

import glob
import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

import classad2
import htcondor2
import msgspec

from condorwatch.producers.classads.slots import slot_attributes
from condorwatch.producers.formats.job_ad_state import refusal_of
from condorwatch.producers.formats.job_ads import Ad, QueueListing, SlotListing, is_job, text
from condorwatch.producers.heap import trim_heap
from condorwatch.producers.schedd.history import HistoryReader, plain
from condorwatch.producers.schedd.messages import QueueResult, Request, SiteLogs, SomeAds

_DAEMONS: Final = ("MASTER", "SCHEDD", "JOB_ROUTER", "SHARED_PORT", "NEGOTIATOR")
_RELEASE: Final = "SYSTEM_PERIODIC_RELEASE"
_NOT_CURRENT: Final = re.compile(r"\.(?:old|lock|\d{8}T\d{6})$")
_FULL_QUERY_SHARE: Final = 0.005  # the share of one core that queries for all jobs may use
_ADS_AT_ONCE: Final = 500  # in one message, which the parent then takes a few milliseconds to read
_MANY_ADS: Final = 1000  # after so many, it is worth returning their memory to the system
_SLOTS_EVERY_S: Final = 600  # a large pool's collector is busy, and machines seldom change
_SLOTS_RETRY_S: Final = 30  # after no answer, or none of the slots, as from a restarted collector
_COLLECTOR_TIMEOUT_S: Final = 5  # the queue's ads wait for it
_OVERLAP_S: Final = 30  # a job gets its timestamp before its submission has finished


class QueueQuery:
    """Asks for all jobs as often as that is cheap, and in between for those that have changed."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._next_full = 0.0
        self._last = 0.0

    def query(self) -> QueueListing:
        now, uptime, cpu = time.time(), time.monotonic(), time.process_time()
        complete = uptime >= self._next_full or now < self._last
        terms = ["true" if complete else f"EnteredCurrentStatus >= {self._last - _OVERLAP_S:.0f}"]
        if self._request.owner:
            terms.append(f"Owner =?= {classad2.quote(self._request.owner)}")
        # A new client each time, because a schedd that has restarted has a new address.
        found = htcondor2.Schedd().query(" && ".join(terms), self._request.attributes)
        ads = [ad for ad in map(_plain_or_empty, found) if is_job(ad)]
        self._last = now
        if complete:
            self._next_full = uptime + (time.process_time() - cpu) / _FULL_QUERY_SHARE
        return QueueListing(now, ads, complete)


class SlotQuery:
    """Asks the collector only while the negotiator refuses some job, and rarely even then."""

    def __init__(self) -> None:
        self._next = 0.0

    def query(self, snapshot: QueueListing) -> SlotListing | None:
        if not snapshot.complete or time.monotonic() < self._next:
            return None
        if not (refused := [ad for ad in snapshot.ads if refusal_of(ad)]):
            return None
        self._next = time.monotonic() + _SLOTS_RETRY_S
        htcondor2.param["QUERY_TIMEOUT"] = str(_COLLECTOR_TIMEOUT_S)
        asked = slot_attributes(refused)
        try:
            found = htcondor2.Collector().query(
                htcondor2.AdType.Startd, "DynamicSlot =!= true", asked
            )
        except (htcondor2.HTCondorException, OSError):
            return None  # the reason stays unknown, and the daemons' logs report the collector
        if found:
            self._next = time.monotonic() + _SLOTS_EVERY_S
        flocks = bool(htcondor2.param.get("FLOCK_TO"))
        return SlotListing([ad for ad in map(_plain_or_empty, found) if ad], flocks, asked)


def _plain_or_empty(ad: classad2.ClassAd) -> Ad:
    try:
        return plain(ad)
    except ValueError:
        return {}


def daemon_log_patterns() -> list[str]:
    patterns = [glob.escape(htcondor2.param.get(f"{each}_LOG", "")) for each in _DAEMONS]
    if grid_log := htcondor2.param.get("GRIDMANAGER_LOG"):  # there is one for each user
        folder, name = os.path.split(grid_log)
        patterns.append(glob.escape(os.path.join(folder, name.partition(".")[0])) + "*")
    return patterns


def site_release() -> str:
    """SYSTEM_PERIODIC_RELEASE and its named variants, of which any one releases a job."""
    tags = htcondor2.param.get(f"{_RELEASE}_NAMES", "").replace(",", " ").split()
    expressions = []
    for name in (_RELEASE, *(f"{_RELEASE}_{tag}" for tag in tags if tag.upper() != "NAMES")):
        written = str(htcondor2.param.get(f"SCHEDD.{name}") or htcondor2.param.get(name) or "")
        with suppress(classad2.ClassAdException):  # the schedd ignores an invalid one too
            if written and written.lower() != "false":
                expressions.append(f"({classad2.ExprTree(written)})")
    return " || ".join(expressions)


def _ce_log_patterns(request: Request) -> list[str]:
    """A process has one configuration, so a second process reads the CE's."""
    if not os.path.isfile(request.ce_config):
        return []
    command = [sys.executable, "-P", "-m", "condorwatch.producers.schedd.child"]
    environment = os.environ | {"CONDOR_CONFIG": request.ce_config}
    answer = subprocess.run(
        command, env=environment, capture_output=True, timeout=request.timeout, check=True
    )
    return msgspec.json.decode(answer.stdout, type=list[str])


def _send(message: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


def _send_result(result: QueueResult) -> None:
    """It takes the ads out of the result."""
    queued, departures = result.snapshot.ads if result.snapshot else [], result.departures
    while queued or departures:
        _send(SomeAds(queued[:_ADS_AT_ONCE], departures[:_ADS_AT_ONCE]))
        del queued[:_ADS_AT_ONCE], departures[:_ADS_AT_ONCE]
    _send(result)


def _site_logs(patterns: list[str]) -> SiteLogs:
    paths = sorted({path for pattern in patterns for path in glob.glob(pattern)})
    event_log = htcondor2.param.get("EVENT_LOG") or None
    rotated = glob.glob(glob.escape(event_log) + ".[o0-9]*") if event_log else []
    return SiteLogs(event_log, rotated, [path for path in paths if not _NOT_CURRENT.search(path)])


def _query(
    queue: QueueQuery, history: HistoryReader | None, request: Request, faults: dict[str, str]
) -> QueueResult:
    began, snapshot, departures = time.time(), None, []
    signal.alarm(request.timeout)  # it ends this process, even while the bindings hold the lock
    try:
        snapshot = queue.query()
    except (htcondor2.HTCondorException, OSError) as error:
        faults = faults | {"schedd": str(error)}
    signal.alarm(0)
    # The history comes second, so that a job which leaves the queue meanwhile is not missed.
    try:
        for ad in history.read() if history else ():
            if request.owner in (None, text(ad, "Owner")):
                departures.append(ad)
    except OSError as error:
        faults = faults | {"history": f"{error.filename}: {error.strerror}"}
    return QueueResult(began, snapshot, departures, faults, site_release=site_release())


def serve(request: Request) -> None:
    patterns, has_schedd, faults = [], True, {}
    if request.site_logs:
        try:
            patterns = _ce_log_patterns(request)
        except (subprocess.SubprocessError, ValueError):
            faults["ce_config"] = f"HTCondor cannot read {request.ce_config}"
        # A CE in front of another batch system has no ordinary schedd.
        has_schedd = not patterns or "SCHEDD" in htcondor2.param.get("DAEMON_LIST", "").upper()
        patterns += daemon_log_patterns()
    queue, slots, history = QueueQuery(request), SlotQuery(), None
    if request.history_since is not None and (path := htcondor2.param.get("HISTORY")):
        history = HistoryReader(Path(path), request.attributes, request.history_since)
    while True:
        if request.site_logs:
            _send(_site_logs(patterns))
        no_jobs = QueueResult(time.time(), faults=faults)
        result = _query(queue, history, request, faults) if has_schedd else no_jobs
        if result.snapshot:
            signal.alarm(request.timeout)
            result.slots = slots.query(result.snapshot)
            signal.alarm(0)
        large = len(result.ads) > _MANY_ADS
        _send_result(result)
        if large:
            trim_heap()
        if select.select([sys.stdin], [], [], request.interval)[0]:
            return  # the parent process has gone


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if len(sys.argv) > 1:
        serve(msgspec.json.decode(sys.argv[1], type=Request))
    else:
        _send(daemon_log_patterns())
