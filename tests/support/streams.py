"""Transitions as a shipper would send them, without logs."""

from itertools import count

from condorwatch.schema.transitions import (
    Diagnosis,
    Event,
    JobFacts,
    Role,
    Transition,
    WorkflowFacts,
)
from condorwatch.streams.checkpoints import StoredParts

START = 1_767_600_000.0


def stored(parts):
    """As a processor gets them back from a checkpoint."""
    return StoredParts({name: part for name, part in parts.items() if part})


class Script:
    """One source's stream. Each method gives the transitions of one record."""

    def __init__(self, owner="alice", workflow="survey", start=START):
        self.now = start
        self._about = WorkflowFacts(workflow, f"{workflow}.dag", f"/home/{owner}", owner, dag=True)
        self._offsets = count(1)
        self._clusters = count(100)

    def _event(self, event, cluster, **fields):
        self.now += 0.01
        workflow = self._about.id
        log, offset, job, node = (
            f"{workflow}.log",
            next(self._offsets),
            f"{cluster}.0",
            f"n{cluster}",
        )
        return Transition(self.now, event, log, offset, Role.NODES, job, workflow, node, **fields)

    def _declaration(self):
        return Transition(self.now, Event.WORKFLOW, workflow=self._about.id, about=self._about)

    def submit(self, jobs):
        facts = JobFacts("align")
        clusters = [next(self._clusters) for _ in range(jobs)]
        return [
            self._declaration(),
            *(self._event(Event.SUBMITTED, c, facts=facts) for c in clusters),
        ]

    def start(self, jobs):
        """They are submitted, and each starts in a slot of its own."""
        events = self.submit(jobs)
        for cluster in [int(each.job.partition(".")[0]) for each in events[1:]]:
            host = f"wn{cluster // 64}.example.org"
            slot = f"slot1_{cluster % 64}@{host}"
            events.append(self._event(Event.STARTED, cluster, host=host, slot=slot))
        return events

    def run(self, jobs, host="wn1", cause=None):
        """The jobs are submitted, start and end. With a `cause` they fail."""
        events = self.submit(jobs)
        clusters = [each.job.partition(".")[0] for each in events[1:]]
        events += [self._event(Event.STARTED, cluster, host=host) for cluster in clusters]
        self.now += 5
        ending = {"exit_code": 1, "diagnosis": Diagnosis(cause)} if cause else {"cpu": 5.0}
        event = Event.FAILED if cause else Event.SUCCEEDED
        return events + [self._event(event, cluster, **ending) for cluster in clusters]

    def tick(self, seconds=20):
        self.now += seconds
        return [Transition(self.now, Event.TICK)]

    def close(self):
        return [*self.tick(0), Transition(self.now, Event.CLOSED)]

    def busy(self, rounds):
        """Records in which jobs keep failing, so that alerts keep changing."""
        lives = (lambda: self.run(20), lambda: self.run(3, cause="exit_code"), self.tick)
        return [make() for _ in range(rounds) for make in lives]
