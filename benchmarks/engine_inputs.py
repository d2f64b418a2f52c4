"""Seeded transitions for the bare engine, with no log or Kafka in the way."""

from operator import attrgetter
from random import Random

from condorwatch.schema.transitions import (
    Diagnosis,
    Event,
    JobFacts,
    Resources,
    Role,
    Transition,
    Usage,
    WorkflowFacts,
)

START, DAY = 1_700_000_000.0, 86400
REQUESTS = Resources(memory_mb=2048, disk_mb=1024, cpus=1)
MISSING = Diagnosis("missing_input", True, "No such file or directory", subject="input.dat")


class Site:
    """Collects the transitions of jobs, of which 1% fail."""

    def __init__(self):
        self.random, self.transitions, self.clusters = Random(1), [], 0

    def declare(self, name, at, owner="alice", nodes=None, run=""):
        facts = WorkflowFacts(name + run, name, f"/home/{owner}", owner, bool(nodes), nodes=nodes)
        self.transitions.append(Transition(at, Event.WORKFLOW, about=facts))
        return facts

    def job(self, workflow, at, kind="align", node=None, hosts="wn", held=False):
        self.clusters += 1
        random, role = self.random, Role.NODES if node else Role.JOB

        def add(time, event, **fields):
            job = f"{self.clusters}.0"
            self.transitions.append(
                Transition(time, event, "", 0, role, job, workflow.id, node, **fields)
            )

        facts = JobFacts(kind, f"{self.clusters:x}", requests=REQUESTS)
        add(at, Event.SUBMITTED, facts=facts)
        at += random.randint(5, 60)
        if held:
            add(at, Event.HELD, code=13, subcode=2, reason=MISSING.line, diagnosis=MISSING)
            return
        add(at, Event.STARTED, host=f"{hosts}{random.randrange(500)}")
        seconds = random.randint(500, 700)
        usage = Usage(random.randint(1200, 1600), 700, sent_bytes=random.randint(10**6, 2 * 10**6))
        if random.random() < 0.01:
            add(at + seconds, Event.FAILED, exit_code=1, diagnosis=Diagnosis("exit_code"))
        else:
            add(at + seconds, Event.SUCCEEDED, cpu=0.9 * seconds, usage=usage)

    def take(self):
        taken, self.transitions = self.transitions, []
        return sorted(taken, key=attrgetter("time"))


def one_dag(jobs):
    site = Site()
    dag = site.declare("big", START, nodes=jobs)
    for number in range(jobs):
        site.job(dag, START + number // 3, f"step{number % 4}", f"node{number}")
    return site.take()


def small_dags(jobs):
    site = Site()
    for number in range(jobs // 10):
        at = START + 30 * number
        dag = site.declare(f"dag{number % 50}", at, f"user{number % 10}", 10, f"/{number}")
        for node in range(10):
            site.job(dag, at + 700 * (node // 5), f"step{node // 5}", f"node{node}")
    return site.take()


def one_job_workflows(jobs, held=False):
    site = Site()
    for number in range(jobs):
        at = START + 3 * number
        site.job(site.declare(f"work{number}", at, f"user{number % 10}"), at, held=held)
    return site.take()


def held_workflows(jobs):
    return one_job_workflows(jobs, held=True)


def held_clusters(jobs):
    site = Site()
    workflow = site.declare("sweep", START)
    for number in range(jobs):
        site.job(workflow, START + number, held=True)
    return site.take()


def days_of_new_work(days):
    """Each day has new job types, nodes and hosts, and a user is replaced every month."""
    site = Site()
    for day in range(days):
        for number in range(12):
            at, name = START + day * DAY + number * 3600, f"study{day}-{number}"
            dag = site.declare(name, at, f"user{day // 30 + number}", 4)
            for node in range(4):
                site.job(dag, at, f"{name}-step{node % 2}", f"node{node}", f"glidein{day}-")
        yield [*site.take(), Transition(START + (day + 1) * DAY - 1, Event.TICK)]
