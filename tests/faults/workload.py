"""A submit node's logs, written as time passes, with the truth about each job."""

import random
import threading
import time
from itertools import count

from tests.support import render
from tests.support.clock import SteppedClock

DAG_NODES = 400
CLUSTER_JOBS = 50
NO_NODE = "    DAG Node: \n"


class Node:
    """One DAG after another, and plain clusters that share a log.

    All is written twice: to `folder`, which faults damage and whose timestamps follow `clock`,
    and to `pristine`.
    """

    def __init__(self, name, root, seed):
        self.name = name
        self.folder, self.pristine = root / "logs" / name, root / "pristine" / name
        self.shared_log = self.folder / "plain" / "jobs.log"
        (root / "clocks" / name).mkdir(parents=True)
        self.clock = SteppedClock(root / "clocks" / name)
        self.truth = {}  # each job's state, by its id
        self.writing = threading.Lock()
        self._chance = random.Random(f"{seed} {name}")
        self._dag_jobs, self._plain_jobs = count(), count()
        self._live = []
        self.step(1)

    def step(self, jobs):
        """Moves the live jobs on, and submits more. Returns how many are live."""
        with self.writing:
            for _ in range(jobs):
                self._live += [self._dag_job(), self._plain_job()]
            self._live = [life for life in self._live if next(life, False)]
            return len(self._live)

    def submit_giant(self, jobs):
        """One cluster that stays in the queue."""
        submitted = render.submitted(self._job(9_000_000))[1].replace("\n    DAG Node: ", "")
        events = (submitted.replace(".000.000", f".{n:03}.000", 1) for n in range(jobs))
        with self.writing:
            self._append("giant/giant.log", "".join(events))
            self.truth |= {f"9000000.{n}": "idle" for n in range(jobs)}

    def _dag_job(self):
        run, number = divmod(next(self._dag_jobs), DAG_NODES)
        dag = f"run{run}/run{run}.dag"
        if not number:
            self._append(f"run{run}/step.sub", "executable = align\nqueue\n")
            self._append(dag, "".join(f"JOB n{n} step.sub\n" for n in range(DAG_NODES)))
        return self._life(f"{dag}.nodes.log", 1000 + run * DAG_NODES + number, 0, f"n{number}")

    def _plain_job(self):
        cluster, process = divmod(next(self._plain_jobs), CLUSTER_JOBS)
        return self._life("plain/jobs.log", 5_000_000 + cluster, process, "")

    def _life(self, log, cluster, process, node):
        chance = self._chance
        host, exit_code = f"wn{chance.randrange(20)}", int(chance.random() < 0.06)

        def write(event, state):
            def text(ahead):
                whole = event(self._job(cluster, node, host, exit_code, ahead))[1]
                return whole.replace(".000.000", f".{process:03}.000", 1).replace(NO_NODE, "")

            self._append(log, text(self.clock.ahead), text(0))
            self.truth[f"{cluster}.{process}"] = state

        write(render.submitted, "idle")
        yield from [True] * chance.randint(1, 5)
        if chance.random() < 0.02:
            write(_event(12, "Job was held.\n\tDisk quota exceeded\n\tCode 12 Subcode 122"), "held")
            yield from [True] * chance.randint(10, 30)
            write(_event(13, "Job was released.\n\tvia condor_release"), "idle")
        write(render.executing, "running")
        yield from [True] * chance.randint(5, 20)
        write(render.terminated, "failed" if exit_code else "succeeded")

    def _job(self, cluster, node="", host="wn1", exit_code=0, ahead=0):
        now = int(time.time() + ahead)
        return render.Job(cluster, node, "align", now, now, now, host, exit_code=exit_code)

    def _append(self, name, text, pristine=None):
        for path, each in ((self.folder / name, text), (self.pristine / name, pristine or text)):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(each)


def _event(code, text):
    return lambda job: render.event(code, job, job.end, text)
