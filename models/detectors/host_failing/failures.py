"""One execute host, or one site's hosts, fail jobs that succeed elsewhere."""

import re
from shlex import quote
from typing import Final

from msgspec import Struct

from condorwatch.caches import drop_older_half, drop_oldest
from condorwatch.models.alerts.causes import diagnosis_of
from condorwatch.models.alerts.lifecycle import Quota
from condorwatch.models.alerts.sharing import open_problem
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.delays import severity_of, tolerated
from condorwatch.models.detectors.host_failing.suspects import (
    LEAST_JOBS,
    SITE_PREFIX,
    SUSPECTS,
    SuspectHost,
)
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import FAILED, HELD, SUCCEEDED, Job, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import plural

CHECK_S: Final = 5  # lets the results of other hosts arrive first
FORGET_S: Final = 2 * 3600  # a host with no failure for this long was fixed or drained
MOST_JOBS: Final = 200  # remembered for a host, and hosts for a site; the oldest makes room
MOST_GLIDEINS: Final = 20_000  # hosts whose site is remembered, for each owner
LISTED_OWNERS: Final = 20  # keeps the evidence short
# Causes that say nothing about the host.
THE_JOBS_OWN: Final = ("out_of_memory", "time_limit", "user", "script", "submit")
# How a shadow exception or a hold begins if the starter reported it. No execute event need precede.
_FROM_STARTER: Final = re.compile(
    r"Error from (?:starter on )?(?:[\w.@-]+@)?(\w[\w.-]{0,255}): *(.*)", re.ASCII
)


class GlideinSites(Struct):
    """The site of each host on which an owner's jobs have lately started."""

    by_host: dict[str, str] = {}

    def note(self, host: str, site: str) -> None:
        if self.by_host.pop(host, None) is None:
            drop_older_half(self.by_host, MOST_GLIDEINS)
        self.by_host[host] = site

    def forget_unused(self, sweep: Sweep) -> bool:
        sweep.drop_unused(self.by_host, "")
        return bool(self.by_host)


SITES = Memory("GlideinSites", GlideinSites)


def open_alert_for(site: Workflow, host: str) -> Problem | None:
    return open_problem(site, BlackHole.name, host)


class BlackHole(Detector):
    """Compares a host with the others over the same period, so a broken job blames no host."""

    name = "black_hole"
    kind = "host_failing"
    events = (Event.STARTED, Event.ERROR)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        host = transition.host
        if host is None:
            return
        if transition.event == Event.ERROR:
            job = workflow.jobs.get(transition.job or "")
            if job and not diagnosis_of(transition).permanent:
                self._failed(workflow, job, transition, host, transition.reason)
            return
        if transition.site:
            SITES.of(self.owners[workflow.owner]).note(host, transition.site)
        if SUSPECTS.key in self._site.memory and (job := workflow.jobs.get(transition.job or "")):
            self._started(workflow, job, host)

    def _started(self, workflow: Workflow, job: Job, host: str) -> None:
        suspects = SUSPECTS.of(self._site).hosts
        if (suspect := suspects.get(host)) and suspect.unstarted:
            suspect.unstarted = {}
            problem = self.firing(self._site, host)
            if problem and problem.evidence.get("started_elsewhere"):
                self._clear(self.site_at(workflow), host, "jobs start there again")
        for key, suspect in suspects.items() if job.bounced else ():
            if job.id in suspect.unstarted:
                suspect.unstarted[job.id] = True
                if self.firing(site := self.site_at(workflow), key):
                    self._fire(site, key, suspect, job)
                self._check_at(site, key, suspect, CHECK_S)

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.state == SUCCEEDED:
            if SUSPECTS.key in self._site.memory and job.host:
                self._succeeded(workflow, job, job.host)
        elif job.state == FAILED and job.host:
            self._failed(workflow, job, transition, job.host)

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        found = _FROM_STARTER.match(transition.reason or "")
        # A job that is held after its start, or for good, mostly has itself to blame.
        if not found or (job.state == HELD and (job.started or diagnosis_of(transition).permanent)):
            return
        host = job.host if job.started and job.host else found[1]
        self._failed(workflow, job, transition, host, found[2])

    def _site_of(self, workflow: Workflow, host: str) -> str | None:
        sites = SITES.get(self.owners[workflow.owner])
        return sites.by_host.get(host) if sites else None

    def _succeeded(self, workflow: Workflow, job: Job, host: str) -> None:
        suspects = SUSPECTS.of(self._site)
        kind = f"{workflow.owner}/{job.facts.type}"
        if totals := suspects.tallies.get(kind):
            totals.succeeded += 1
            for key in _keys(host, self._site_of(workflow, host)):
                if (suspect := suspects.hosts.get(key)) and kind in suspect.streaks:
                    self._clear(self.site_at(workflow), key, "jobs succeed there again")

    def _failed(
        self, workflow: Workflow, job: Job, event: Transition, host: str, error: str | None = None
    ) -> None:
        diagnosis = diagnosis_of(event)
        if diagnosis.cause in THE_JOBS_OWN or job.facts.subdag is not None:
            return
        site, glidein_site = self.site_at(workflow), self._site_of(workflow, host)
        suspects, work = SUSPECTS.of(site), f"{workflow.id}/{job.node or job.id}"
        restarts = job.state not in (FAILED, HELD)
        blamed = {
            key: suspects.hosts.setdefault(
                key, SuspectHost(site.now, only_restarts=True, first=site.now)
            )
            for key in _keys(host, glidein_site)
        }
        # One failed start is logged as up to three events, and its job may be sent there again.
        problem = self.firing(site, host)
        known = work in blamed[host].jobs or (problem is not None and job.key in problem.jobs)
        is_new = job.state == FAILED or not known
        if not job.started and job.state != FAILED:
            blamed[host].unstarted.setdefault(job.id, False)
            drop_oldest(blamed[host].unstarted, MOST_JOBS)
        if is_new:
            suspects.add_failure(f"{workflow.owner}/{job.facts.type}", list(blamed.values()))
        for key, suspect in blamed.items():
            suspect.last, suspect.cause, suspect.site = site.now, diagnosis.cause, glidein_site
            suspect.line = diagnosis.line or error or suspect.line
            suspect.only_restarts &= restarts
            if key != host:
                suspect.hosts[host] = suspect.hosts.get(host, 0) + is_new
                drop_oldest(suspect.hosts, MOST_JOBS)
            if workflow.owner not in suspect.owners:
                suspect.owners.append(workflow.owner)
            if self.firing(site, key):
                self._fire(site, key, suspect, job)
            else:
                suspect.jobs[work] = job
                drop_oldest(suspect.jobs, MOST_JOBS)
            enough = len(suspect.jobs) >= LEAST_JOBS or suspect.refuses_jobs()
            self._check_at(site, key, suspect, CHECK_S if enough else FORGET_S)

    def _check_at(self, site: Workflow, key: str, suspect: SuspectHost, wait: float) -> None:
        if not suspect.check or site.now + wait < suspect.check:
            suspect.check = site.now + wait
            self.schedule(site, suspect.check, key)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        suspects = SUSPECTS.of(workflow)
        suspect = suspects.hosts.get(key)
        if suspect is None or suspect.check != workflow.now:
            return
        suspect.check = 0.0
        quiet = workflow.now - suspect.last
        if quiet >= FORGET_S:
            self._clear(workflow, key, "no job has failed there lately")
            return
        covered = suspect.site and self.firing(workflow, SITE_PREFIX + suspect.site)
        if not covered and suspects.is_failing(suspect, self.settings.sensitivity):
            for job in suspect.jobs.values():
                self._fire(workflow, key, suspect, job)
            suspect.jobs = {}
            for host in suspect.hosts:
                self.resolve(workflow, "its whole site is failing", host)
        pending = len(suspect.jobs) >= LEAST_JOBS
        self._check_at(
            workflow, key, suspect, max(CHECK_S, quiet // 4 if pending else FORGET_S - quiet)
        )

    def _fire(self, site: Workflow, key: str, suspect: SuspectHost, job: Job) -> None:
        here, good, bad = map(sum, zip(*SUSPECTS.of(site).compare(suspect), strict=True))
        evidence = {
            "failed_here": here,
            "succeeded_elsewhere": good,
            "failed_elsewhere": bad,
            "owners": suspect.owners[:LISTED_OWNERS],
            "line": suspect.line,
            "only_restarts": suspect.only_restarts or None,
            "started_elsewhere": sum(suspect.unstarted.values())
            if suspect.refuses_jobs()
            else None,
            "site": suspect.site,
            "failing_hosts": len(suspect.hosts) or None,
        }
        severity: Severity = "critical"
        if suspect.only_restarts:  # a short spell of them has cost each job a few seconds
            severity = severity_of(suspect.last - suspect.first, tolerated(self.settings))
        self.fire(
            site,
            key,
            job=job,
            severity=severity,
            cause=suspect.cause,
            host=None if suspect.hosts else key,
            evidence=evidence,
            quota=Quota(suspect.owners[0]),
        )

    def _clear(self, site: Workflow, key: str, why: str) -> None:
        SUSPECTS.of(site).forget(key)
        self.resolve(site, why, key)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        elsewhere = evidence["succeeded_elsewhere"] + evidence["failed_elsewhere"]
        jobs = f"{plural(evidence['failed_here'], 'job')} in a row"
        did = (
            f"sent {jobs} back to the queue" if evidence.get("only_restarts") else f"failed {jobs}"
        )
        others = f"{evidence['succeeded_elsewhere']:,} of {elsewhere:,} like them succeeded"
        if hosts := evidence.get("failing_hosts"):
            return AlertText(
                f"Site {evidence['site']} has {did} on {hosts:,} hosts, while {others} elsewhere",
                "Users can exclude it by GLIDEIN_ResourceName or GLIDEIN_Site in their"
                " requirements. Tell the pool's operators, who can reach the site's administrator.",
            )
        summary = f"{problem.host} has {did}, while {others} elsewhere"
        if started := evidence.get("started_elsewhere"):
            summary = f"{problem.host} has {did}; {started:,} of them then started on other hosts"
        return AlertText(
            summary,
            "Users can exclude it by Machine in their requirements. Its administrator should read"
            " its StarterLogs and drain it",
            f"condor_off -peaceful -startd -name {quote(str(problem.host))}",
        )


def _keys(host: str, glidein_site: str | None) -> tuple[str, ...]:
    return (host, SITE_PREFIX + glidein_site) if glidein_site else (host,)
