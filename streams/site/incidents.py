"""`site_incident`: one host, resource or cause is failing several sources or owners."""

import shlex
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.streams.site.reports import AlertSummary, Subject
from condorwatch.text import plural

SOURCE: Final = "site"
LISTED: Final = 50
TOGETHER_S: Final = 3600
EXPIRY_S: Final = 7 * 86400
REPEATS_S: Final = 86400  # how long an ended alert is remembered, so that a repeat is known
SWEEP_S: Final = 600

_CAUSES: Final = {
    "out_of_space": ("are running out of disk space", "Check the shared disks and their quotas."),
    "certificate": ("have certificate errors", "Check host certificates, CA bundles and CRLs."),
    "proxy_expired": ("have expired proxies", "Check the service that renews credentials."),
    "transfer": ("cannot transfer files", "Check the storage, the caches and the network."),
    "submit": ("cannot be submitted", "Check the schedds and their SchedLog."),
}


class Known(Struct):
    sighting: AlertSummary
    heard: float  # by the site's clock
    first_heard: float = 0


class State(Struct):
    now: float = 0
    swept: float = 0
    alerts: dict[str, Known] = {}
    firing: list[tuple[Subject, Alert]] = []
    changed: list[Subject] = []


class Incidents:
    """Sightings are gathered as they come and judged at each roll, so a storm makes few records."""

    def __init__(self, engine: str, state: State) -> None:
        self._engine = engine
        self._now, self._swept, self._alerts = state.now, state.swept, state.alerts
        self._firing = dict(state.firing)
        self._changed = set(state.changed)
        self._members: dict[Subject, dict[str, AlertSummary]] = {}
        for known in state.alerts.values():
            self._join(known.sighting)
        self.dirty = False

    def state(self) -> State:
        firing, changed = list(self._firing.items()), sorted(self._changed)
        return State(self._now, self._swept, self._alerts, firing, changed)

    def open_alerts(self) -> list[Alert]:
        return list(self._firing.values())

    def see(self, sighting: AlertSummary) -> None:
        """A repeat of the newest revision counts too, as word that the alert is still open."""
        if known := self._alerts.get(sighting.id):
            if sighting.revision < known.sighting.revision:
                return
            self._leave(known.sighting)
        self._alerts[sighting.id] = Known(
            sighting, self._now, known.first_heard if known else self._now
        )
        self._join(sighting)
        if sighting.subject:
            self._changed.add(sighting.subject)
        self.dirty = True

    def judge(self, now: float) -> list[Alert]:
        if now - self._swept > SWEEP_S:
            self._sweep(now)
        if not self._changed:
            return []
        self.dirty = True
        self._now = max(self._now, now)
        if any(subject.type == "host" for subject in self._changed):
            self._changed |= self._firing.keys()  # the host may explain them
        alerts = [self._judge(subject) for subject in sorted(self._changed)]
        self._changed.clear()
        return [alert for alert in alerts if alert]

    def _sweep(self, now: float) -> None:
        """The alerts of a source that is gone never resolve, and must not keep an incident."""
        self._now, self._swept, self.dirty = max(self._now, now), now, True
        for key, known in list(self._alerts.items()):
            known.heard = known.heard or now
            if now - known.heard > (EXPIRY_S if known.sighting.subject else REPEATS_S):
                self._leave(self._alerts.pop(key).sighting)

    def _join(self, sighting: AlertSummary) -> None:
        if sighting.subject:
            self._members.setdefault(sighting.subject, {})[sighting.id] = sighting

    def _leave(self, sighting: AlertSummary) -> None:
        if subject := sighting.subject:
            del self._members[subject][sighting.id]
            if not self._members[subject]:
                del self._members[subject]
            self._changed.add(subject)

    def _judge(self, subject: Subject) -> Alert | None:
        before = self._firing.get(subject)
        members = sorted(self._members.get(subject, {}).values(), key=lambda m: (m.time, m.id))
        if subject.type != "host":
            members = [each for each in members if not self._is_the_hosts_fault(each)]
        members = _under_one_name(members, self._alerts)
        needed = 2
        if subject.type in ("cause", "daemon") and members:
            # Nothing but their timing ties these together, so it takes more to raise one.
            newest = members[-1].time
            since = min(newest, before.started.timestamp()) if before else newest
            members = [each for each in members if each.time >= since - TOGETHER_S]
            needed = 2 if before else 3

        parties = {(each.source, owner) for each in members for owner in each.owners or [""]}
        if len(parties) >= needed:
            alert = self._alert(subject, members, before)
            if before and (alert.count, alert.evidence) == (before.count, before.evidence):
                return None
            self._firing[subject] = alert
            return alert
        if not before:
            return None
        del self._firing[subject]
        return replace(
            before,
            revision=before.revision + 1,
            status="resolved",
            time=max(before.time, to_datetime(self._now)),
            evidence=before.evidence | {"resolution": "it no longer affects several"},
        )

    def _is_the_hosts_fault(self, sighting: AlertSummary) -> bool:
        hosts = [Subject("host", name) for name in sighting.hosts]
        return bool(hosts) and all(host in self._members for host in hosts)

    def _alert(self, subject: Subject, members: list[AlertSummary], before: Alert | None) -> Alert:
        sources = sorted({each.source for each in members})
        owners = sorted({owner for each in members for owner in each.owners})
        who = plural(len(sources), "source")
        if owners:
            who = f"{plural(len(owners), 'owner')} on {who}"
        summary, advice = _wording(subject, who)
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
            summary=f"{summary}: {', '.join(sources[:5])}{', ...' if sources[5:] else ''}",
            advice=advice,
            evidence={
                subject.type: subject.name,
                "sources": sources[:LISTED],
                "owners": owners[:LISTED],
                "alerts": sorted(each.id for each in members)[:LISTED],
            },
            engine=self._engine,
        )


def _under_one_name(members: list[AlertSummary], alerts: dict[str, Known]) -> list[AlertSummary]:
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
