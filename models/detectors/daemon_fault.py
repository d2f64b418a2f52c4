"""`daemon_fault`: what the daemons' own logs show, one alert for each daemon and cause."""

from typing import Any, Final

from msgspec import Struct

from condorwatch.caches import drop_oldest
from condorwatch.models.alerts.wording import AlertText, add_example
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Problem, Workflow
from condorwatch.schema.alerts import SEVERITY_RANK, Severity
from condorwatch.schema.transitions import Detail, Diagnosis, Event, Transition
from condorwatch.text import plural

QUIET_S: Final = 2 * 3600  # the master may wait an hour before it tries a daemon again
SETTLE_S: Final = 120  # after a recovery, in case the daemon falls over again
# A stray line counts when it comes this often, for one client or over this long.
STRAY_REPEATS: Final = 3
STRAY_SPAN_S: Final = 60
STRAY_GAP_S: Final = 1200
CRASH_LOOP: Final = 3  # this many restarts make the alert critical
FATAL_RANK: Final = 5  # a daemon rule of this rank is critical at once
MOST_ROUTES: Final = 3000  # bounds the memory for routed jobs
MOST_STRAYS: Final = 1000  # bounds the memory for isolated lines
_DOWN: Final = ("daemon_exit", "queue_corrupt")  # a corrupt queue is why the schedd exits
_CHAIN: Final = ("ce_job", "route", "routed_job", "batch_id")


class FaultEpisode(Struct):
    """One daemon's fault, from its first line until it recovers or goes quiet."""

    over: float = 0.0  # when it ends, unless the fault comes again
    planned: float = 0.0
    recovered: bool = False
    restarts: int = 0
    rank: int = 0


class DaemonMemory(Struct):
    """The open faults, the isolated error lines and the routed jobs of a site."""

    episodes: dict[str, FaultEpisode] = {}
    strays: dict[str, tuple[float, float, int]] = {}  # the first, the last and how many
    routes: dict[str, dict[str, str]] = {}  # by routed job


DAEMON_FAULTS = Memory("DaemonMemory", DaemonMemory)


class DaemonFault(Detector):
    """Reports the faults that HTCondor's daemons log."""

    name = kind = "daemon_fault"
    events = (Event.DAEMON_FAULT, Event.DAEMON_RECOVERED, Event.ROUTED)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        site = self.site_at(workflow)
        memory = DAEMON_FAULTS.of(site)
        detail, diagnosis = transition.detail or {}, transition.diagnosis
        chain = _follow(memory, detail)
        if diagnosis is None:
            return
        key = f"{detail.get('daemon')}/{'down' if diagnosis.cause in _DOWN else diagnosis.cause}"
        if transition.event == Event.DAEMON_FAULT:
            if severity := _severity(memory, key, transition):
                self._fire(site, key, severity, transition, diagnosis, chain)
        elif episode := memory.episodes.get(key):
            episode.restarts += not episode.recovered
            episode.recovered = True
            self._end_at(site, key, episode, site.now + SETTLE_S)

    def _fire(
        self,
        site: Workflow,
        key: str,
        severity: Severity,
        fault: Transition,
        diagnosis: Diagnosis,
        chain: dict[str, str],
    ) -> None:
        detail = fault.detail or {}
        episode = DAEMON_FAULTS.of(site).episodes.setdefault(key, FaultEpisode())
        problem = self.firing(site, key)
        known = problem.evidence if problem else {}
        evidence: dict[str, Any] = {
            "times": known.get("times", 0) + 1,
            "clients": add_example(known, "clients", detail.get("peer")) or None,
            "users": add_example(known, "users", detail.get("user")) or None,
            "chains": add_example(known, "chains", chain or None) or None,
        }
        rank = _rank(detail)
        if problem is None or rank >= episode.rank:
            episode.rank, cause = rank, diagnosis.cause
            evidence |= {"daemon": detail.get("daemon"), "problem": detail.get("problem")}
            evidence |= {"line": diagnosis.line, "file": diagnosis.file, "remedy": diagnosis.advice}
        else:
            cause = problem.cause or diagnosis.cause
        if rank >= FATAL_RANK or (cause in _DOWN and episode.restarts >= CRASH_LOOP):
            severity = "critical"
        elif problem:
            severity = max(severity, problem.severity, key=SEVERITY_RANK.__getitem__)
        self.fire(site, key, severity=severity, cause=cause, evidence=evidence)
        episode.recovered = False
        self._end_at(site, key, episode, site.now + QUIET_S)

    def _end_at(self, site: Workflow, key: str, episode: FaultEpisode, time: float) -> None:
        episode.over = time
        if not episode.planned or time < episode.planned:
            episode.planned = time
            self.schedule(site, time, key)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        episodes = DAEMON_FAULTS.of(workflow).episodes
        episode = episodes.get(key)
        if episode is None or workflow.now != episode.planned:
            return
        episode.planned = 0.0
        if workflow.now < episode.over:
            self._end_at(workflow, key, episode, episode.over)
        else:
            del episodes[key]
            why = "the daemon recovered" if episode.recovered else "its log has gone quiet"
            self.resolve(workflow, why, key)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        daemon = str(evidence["daemon"]).lower().replace("_", " ")
        summary = f"The {daemon} daemon {evidence['problem']}"
        if clients := evidence.get("users") or evidence.get("clients"):
            summary += f" ({', '.join(map(str, clients[:3]))}{', ...' * (len(clients) > 3)})"
        if evidence["times"] > 1:
            summary += f", in {plural(evidence['times'], 'line')} such as"
        return AlertText(
            f"{summary}: {evidence['line']}", evidence["remedy"] or "See that daemon's log."
        )


def _rank(detail: Detail) -> int:
    rank = detail.get("rank")
    return rank if isinstance(rank, int) else 1


def _severity(memory: DaemonMemory, key: str, fault: Transition) -> Severity | None:
    """None for a line that an orderly restart or a removed job would leave too."""
    detail, now = fault.detail or {}, fault.time
    if _rank(detail):
        return "warning"
    if detail.get("daemon") == "STARTER":
        return "info"  # the job's own alert is the warning
    source = f"{key}/{detail.get('peer', '')}"
    first, last, times = memory.strays.pop(source, (now, now, 0))
    if abs(now - last) > STRAY_GAP_S:
        first, times = now, 0
    memory.strays[source] = first, now, times + 1
    drop_oldest(memory.strays, MOST_STRAYS)
    client = "peer" in detail
    if times + 1 >= STRAY_REPEATS and (client or now - first >= STRAY_SPAN_S):
        return "warning"
    return "info" if client else None


def _follow(memory: DaemonMemory, detail: Detail) -> dict[str, str]:
    """All that is known of the path from the CE's job to the batch system's."""
    links: dict[str, str] = {name: str(detail[name]) for name in _CHAIN if name in detail}
    if routed_job := links.get("routed_job"):
        known = memory.routes.pop(routed_job, {}) | links
        links = memory.routes[routed_job] = {name: known[name] for name in _CHAIN if name in known}
        drop_oldest(memory.routes, MOST_ROUTES)
    return links
