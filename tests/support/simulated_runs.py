"""Simulated runs, and a helper that plays them through the engine."""

from dataclasses import dataclass, field
from itertools import count

from condorwatch.models.engine import Engine
from condorwatch.models.observer import Observer
from condorwatch.schema.transitions import Event, JobFacts, Transition, WorkflowFacts
from condorwatch.settings.detection import DetectionSettings

START = 1_767_600_000.0
DAY = 86400


@dataclass
class Planned:
    """One job. `None` for `wait` or `run` means for ever."""

    run: float | None = 60
    wait: float | None = 5
    queued: float = 0
    host: str = "wn1"
    cpu: float | None = None
    stage_in: float = 0
    facts: JobFacts = field(default_factory=lambda: JobFacts("align"))
    extra: tuple = ()  # of seconds after it was queued, an event, and the event's fields


def usual(jobs, seconds=60, **fields):
    """Jobs that differ by a few per cent."""
    return [Planned(seconds * (1 + (n % 7 - 3) / 100), **fields) for n in range(jobs)]


class Runs(Observer):
    """One source. Each `add` is a DAG whose nodes are n0, n1 and so on."""

    def __init__(self, **settings):
        self.settings = DetectionSettings(**settings)
        self.events, self.jobs, self.alerts = [], {}, []
        self._clusters, self._runs = count(100), count()

    def add(self, jobs, at=0, owner="alice"):
        workflow = f"run{next(self._runs)}"
        about = WorkflowFacts(workflow, "survey.dag", "/data", owner, dag=True, nodes=len(jobs))
        self.events.append(Transition(START + at, Event.WORKFLOW, workflow=workflow, about=about))
        for number, job in enumerate(jobs):
            names = {"job": f"{next(self._clusters)}.0", "workflow": workflow, "node": f"n{number}"}
            life = [(0, Event.SUBMITTED, {"facts": job.facts}), *job.extra]
            if job.wait is not None:
                if job.stage_in:
                    life.append((job.wait, Event.STAGING_IN, {}))
                life.append((job.wait + job.stage_in, Event.STARTED, {"host": job.host}))
                if job.run is not None:
                    end = job.wait + job.stage_in + job.run
                    life.append((end, Event.SUCCEEDED, {"cpu": job.cpu}))
            queued = START + at + job.queued
            self.events += [Transition(queued + t, name, **names, **more) for t, name, more in life]
        return self

    def stream(self, until=None):
        events = sorted(self.events, key=lambda event: event.time)
        end = events[-1].time + 60 if until is None else START + until
        return [*events, Transition(end, Event.TICK), Transition(end, Event.CLOSED)]

    def play(self, kind, until=None):
        """The records of that kind."""
        self.engine = Engine("ap1", self.settings, self)
        self.alerts = self.engine.process(self.stream(until))
        return [alert for alert in self.alerts if alert.kind == kind]

    def job_left(self, workflow, job):
        self.jobs[workflow.id, job.node] = job

    def marked(self, kind):
        return {key for key, job in self.jobs.items() if kind in job.alerts}


def seconds(alert):
    return alert.time.timestamp() - START
