"""A short way to write transitions for the engine."""

import itertools

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Diagnosis, JobFacts, Transition, WorkflowFacts
from condorwatch.settings.detection import DetectionSettings

EPOCH = 1_800_000_000.0


class Script:
    """Times are seconds from the start. Events may be added in any order."""

    def __init__(self):
        self.events = []
        self.clusters = itertools.count(100)

    def add(self, at, event, workflow="w", role="nodes", **fields):
        if isinstance(fields.get("diagnosis"), str):
            fields["diagnosis"] = Diagnosis(fields["diagnosis"])
        log = f"{workflow}.{role}"
        self.events.append(Transition(EPOCH + at, event, log, 0, role, workflow=workflow, **fields))

    def dag(self, workflow="w", at=0, managed=True, owner="alice", **facts):
        about = WorkflowFacts(workflow, "survey.dag", "/runs", owner, True, cluster=7, **facts)
        self.events.append(Transition(EPOCH + at, "workflow", about=about))
        if managed:
            self.add(at, "workflow_started", workflow, "dagman")

    def plain(self, workflow="w", at=0, owner="alice"):
        about = WorkflowFacts(workflow, "fit", "/runs", owner)
        self.events.append(Transition(EPOCH + at, "workflow", about=about))

    def job(self, node, at, run=None, end="succeeded", *, wait=1, host="wn1", **more):
        """Submitted at `at`; started after `wait`, unless that is None; ended after `run`."""
        job = more.pop("job", None) or f"{next(self.clusters)}.0"
        shared = {"workflow": more.pop("workflow", "w"), "job": job, "node": node}
        facts = more.pop("facts", JobFacts("align"))
        self.add(at, "submitted", facts=facts, **shared)
        if wait is not None:
            self.add(at + wait, "started", host=host, slot=f"slot1@{host}", **shared)
        if run is not None:
            if end == "failed":
                more = {"exit_code": 1, "diagnosis": "exit_code", **more}
            self.add(at + (wait or 0) + run, end, **shared, **more)
        return job

    def transitions(self, until=None):
        events = sorted(self.events, key=lambda event: event.time)
        for offset, event in enumerate(events):
            event.offset = offset
        end = EPOCH + until if until else events[-1].time
        return [*events, Transition(end, "tick"), Transition(end, "closed")]

    def records(self, kind=None, until=None, **settings):
        records = Engine("ap1", DetectionSettings(**settings)).process(self.transitions(until))
        return [record for record in records if kind in (None, record.kind)]

    def alerts(self, kind=None, until=None, **settings):
        """The last record of each alert."""
        return list({each.id: each for each in self.records(kind, until, **settings)}.values())

    def status(self, until=None, workflow="w"):
        """The workflow's last status."""
        engine = Engine("ap1", DetectionSettings())
        engine.process(self.transitions(until))
        return [status for status in engine.take_statuses() if status.id == workflow][-1]

    def alarms(self, until=None):
        return {each.kind for each in self.records(until=until) if each.severity != "info"}


def at(record):
    return record.time.timestamp() - EPOCH
