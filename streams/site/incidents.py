"""`site_incident`: one host, resource or cause is failing several sources or owners."""

import shlex
from typing import Final

from msgspec import Struct, field
from msgspec.structs import replace

from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.streams.site.reports import AlertSummary, Subject
from condorwatch.streams.site.silence import resolved
from condorwatch.text import plural

SOURCE: Final = "site"
LISTED: Final = 50  # names of each kind in the evidence, which keeps the record small
TOGETHER_S: Final = 3600  # alerts that share only a cause are related if they are this close
EXPIRY_S: Final = 7 * 86400  # open alerts are repeated daily, so one unseen this long is gone
REPEATS_S: Final = 86400  # how long an ended alert is remembered, so that a repeat is known
SWEEP_S: Final = 600  # looking for expired alerts visits them all, so it is done rarely
MIN_PARTIES: Final = 2  # pairs of source and owner; the fault of just one is their own
MIN_PARTIES_BY_TIMING: Final = 3  # to raise an incident whose alerts share only cause and time

_CAUSES: Final = {
    "out_of_space": ("are running out of disk space", "Check the shared disks and their quotas."),
    "certificate": ("have certificate errors", "Check host certificates, CA bundles and CRLs."),
    "proxy_expired": ("have expired proxies", "Check the service that renews credentials."),
    "transfer": ("cannot transfer files", "Check the storage, the caches and the network."),
    "submit": ("cannot be submitted", "Check the schedds and their SchedLog."),
}


class SummarizedAlert(Struct):
    """An alert's newest summary, and when its first and its newest arrived."""

    summary: AlertSummary = field(name="sighting")
    heard: float  # by the site's clock
    first_heard: float = 0


class IncidentState(Struct):
    """What a checkpoint stores for `site_incident`."""

    now: float = 0
    swept: float = 0
    alerts: dict[str, SummarizedAlert] = {}
    firing: list[tuple[Subject, Alert]] = []
    changed: list[Subject] = []


class IncidentDetector:
    """Raises `site_incident`. It decides only at heartbeats, so a burst makes few records."""

    def __init__(self, engine: str, state: IncidentState) -> None:
        self._engine = engine
        self._now, self._swept, self._alerts = state.now, state.swept, state.alerts
        self._firing = dict(state.firing)
        self._changed = set(state.changed)
        self._members: dict[Subject, dict[str, AlertSummary]] = {}
        for known in state.alerts.values():
            self._join(known.summary)
        self.dirty = False

    def take_state(self) -> IncidentState:
        self.dirty = False
        firing, changed = list(self._firing.items()), sorted(self._changed)
        return IncidentState(self._now, self._swept, self._alerts, firing, changed)

    def open_alerts(self) -> list[Alert]:
        return list(self._firing.values())

    def add(self, summary: AlertSummary) -> None:
        """A repeat of the newest revision counts too: it shows that the alert is still open."""
        if known := self._alerts.get(summary.id):
            if summary.revision < known.summary.revision:
                return
            self._leave(known.summary)
        self._alerts[summary.id] = SummarizedAlert(
            summary, self._now, known.first_heard if known else self._now
        )
        self._join(summary)
        if summary.subject:
            self._changed.add(summary.subject)
        self.dirty = True

    def check(self, now: float) -> list[Alert]:
        if now - self._swept > SWEEP_S:
            self._drop_expired(now)
        if not self._changed:
            return []
        self.dirty = True
        self._now = max(self._now, now)
        if any(subject.type == "host" for subject in self._changed):
            self._changed |= self._firing.keys()  # the host may explain them
        alerts = [self._check_subject(subject) for subject in sorted(self._changed)]
        self._changed.clear()
        return [alert for alert in alerts if alert]

    def _drop_expired(self, now: float) -> None:
        """The alerts of a source that is gone never resolve, and must not keep an incident."""
        self._now, self._swept, self.dirty = max(self._now, now), now, True
        for key, known in list(self._alerts.items()):
            known.heard = known.heard or now
            if now - known.heard > (EXPIRY_S if known.summary.subject else REPEATS_S):
                self._leave(self._alerts.pop(key).summary)

    def _join(self, summary: AlertSummary) -> None:
        if summary.subject:
            self._members.setdefault(summary.subject, {})[summary.id] = summary

    def _leave(self, summary: AlertSummary) -> None:
        if subject := summary.subject:
            del self._members[subject][summary.id]
            if not self._members[subject]:
                del self._members[subject]
            self._changed.add(subject)

    def _check_subject(self, subject: Subject) -> Alert | None:
        before = self._firing.get(subject)
        members = sorted(self._members.get(subject, {}).values(), key=lambda m: (m.time, m.id))
        if subject.type != "host":
            members = [each for each in members if not self._is_the_hosts_fault(each)]
        members = _under_one_name(members, self._alerts)
        needed = MIN_PARTIES
        if subject.type in ("cause", "daemon") and members:
            newest = members[-1].time
            since = min(newest, before.started.timestamp()) if before else newest
            members = [each for each in members if each.time >= since - TOGETHER_S]
            needed = MIN_PARTIES if before else MIN_PARTIES_BY_TIMING

        parties = {(each.source, owner) for each in members for owner in each.owners or [""]}
        if len(parties) >= needed:
            alert = self._alert(subject, members, before)
            if before and (alert.count, alert.evidence) == (before.count, before.evidence):
                return None
            self._firing[subject] = alert
            return alert
        return resolved(self._firing.pop(subject, None), self._now, "it no longer affects several")

    def _is_the_hosts_fault(self, summary: AlertSummary) -> bool:
        hosts = [Subject("host", name) for name in summary.hosts]
        return bool(hosts) and all(host in self._members for host in hosts)

    def _alert(self, subject: Subject, members: list[AlertSummary], before: Alert | None) -> Alert:
        sources = sorted({each.source for each in members})
        owners = sorted({owner for each in members for owner in each.owners})
        who = plural(len(sources), "source")
        if owners:
            who = f"{plural(len(owners), 'owner')} on {who}"
        text, advice = _wording(subject, who)
        newest = to_datetime(members[-1].time)
        return Alert(
            id=before.id if before else stable_id("site_incident", subject, self._now),
            revision=before.revision + 1 if before else 1,
            status="firing",
            severity="critical",
            kind="site_incident",
            cause=subject.cause or None,
            started=before.started if before else newest,
            time=max(before.time, newest) if before else newest,
            source=SOURCE,
            host=subject.name if subject.type == "host" else None,
            count=sum(each.jobs for each in members),
            summary=f"{text}: {', '.join(sources[:5])}{', ...' if sources[5:] else ''}",
            advice=advice,
            evidence={
                subject.type: subject.name,
                "sources": sources[:LISTED],
                "owners": owners[:LISTED],
                "alerts": sorted(each.id for each in members)[:LISTED],
            },
            engine=self._engine,
        )


def _under_one_name(
    members: list[AlertSummary], alerts: dict[str, SummarizedAlert]
) -> list[AlertSummary]:
    """Sources that show the same job are one access point, as after it was renamed.

    The newest name stands for it, and a job that both show counts once.
    """
    names: dict[str, str] = {}
    shown_by: dict[str, str] = {}
    repeated = set()
    for each in sorted(members, key=lambda member: alerts[member.id].first_heard, reverse=True):
        others = {shown_by.setdefault(job, each.source) for job in each.listed} - {each.source}
        if others:
            names.setdefault(each.source, names.get(min(others), min(others)))
            repeated.add(each.id)
    return [
        replace(each, source=names.get(each.source, each.source))
        for each in members
        if each.id not in repeated
    ]


def _wording(subject: Subject, who: str) -> tuple[str, str]:
    name = subject.name
    match subject.type:
        case "host":
            return (
                f"Host {name} is failing the jobs of {who}",
                f"Take it out of service while you look: condor_off -startd {shlex.quote(name)}",
            )
        case "resource":
            return (
                f"Grid resource {name} is down for {who}",
                "The fault is at the resource or on the way to it: contact its operators.",
            )
        case "daemon":
            return (
                f"Daemons on {who} show the same fault ({name})",
                "Look for what they share: the central manager, credentials or a recent change.",
            )
        case "file":
            return (
                f"The jobs of {who} cannot use {name}",
                "Check that it still exists, is readable, and that its storage is reachable.",
            )
    symptom, advice = _CAUSES[name]
    return f"The jobs of {who} {symptom}", advice
