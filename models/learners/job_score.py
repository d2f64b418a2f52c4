"""How strange a finished job was, from its run time, transfers, CPU and host."""

from collections.abc import Sequence
from math import log
from typing import Any, Final

from river import base

from condorwatch.caches import drop_older_half
from condorwatch.models.learners.learner import Learner

# Added to times before they are compared, so that a few seconds' jitter counts for little.
RUN_SLACK_S: Final = 30.0
SLACK_S: Final = 60.0  # for transfers
CPU_SLACK_S: Final = 5.0
# One job's loss is mostly noise, and a host's mean loss is not, so that weighs more.
OWN_GAIN: Final = 5.0
HOST_GAIN: Final = 28.0
HOST_RATE: Final = 0.05
STRAGGLING: Final = 2.0  # a run time beyond this many times the usual counts in full

# How far a baseline moves towards a job's time. A node's follows its best times, and hardly
# rises during a fault. A type's has to cover jobs that differ, so it follows the longer ones.
FALL: Final = 0.5
RISE: Final = 0.003
TYPE_FALL: Final = 0.005
TYPE_RISE: Final = 0.02
CPU_RATE: Final = 0.01  # averages over about 100 jobs
MORE_WORK: Final = 1.5  # a job that used this many times the usual CPU had more to do
MORE_WORK_RISE: Final = 0.3  # such a job moves its baseline quickly
NO_RECORD: Final = (0.0,) * 5

Times = tuple[float, float, float, float | None]  # run, stage_in, stage_out and cpu


class JobScore(Learner, base.AnomalyDetector):
    """Scores a job by what it lost against its usual times, and what its host's jobs have lost.

    A job is a dict of `run`, `stage_in`, `stage_out` and `cpu` in seconds, `type`, `host`, and
    `identity`, which is the same for the same work in another run. Any of them may be missing.
    A job as usual scores about 0, and each signal adds at most 3.5.

    Parameters
    ----------
    capacity
        The most identities, the most types and the most hosts that are remembered.

    Examples
    --------
    >>> model = JobScore()
    >>> usual = {"type": "align", "host": "wn1", "run": 300, "cpu": 290}
    >>> for _ in range(20):
    ...     model.learn_one(usual)
    >>> model.score_one(usual)
    0.0
    >>> round(model.score_one(usual | {"run": 3000}), 1)
    3.5
    """

    def __init__(self, capacity: int = 10_000) -> None:
        self.capacity = capacity
        # Each row is a count, and then a figure for run, stage_in, stage_out and cpu.
        self.identities: dict[str, list[float]] = {}  # usual seconds
        self.types: dict[str, list[float]] = {}  # the same
        self.hosts: dict[str, Sequence[float]] = {}  # recent losses, from 0 to 1

    def score_one(self, x: dict[Any, Any]) -> float:
        return self.score_job(*_fields(x), learn=False)

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.score_job(*_fields(x), learn=True)

    def score_job(
        self,
        identity: str,
        job_type: str,
        host: str | None,
        times: Times,
        *,
        learn: bool,
        host_only: bool = False,
    ) -> float:
        """Scores the job and then, if `learn` is set, learns from it in the same pass.

        With `host_only`, it learns what the host lost, and leaves the usual times as they are.
        """
        of_type = self.types.get(job_type)
        usual = self.identities.get(identity) or of_type
        run, stage_in, stage_out, cpu = times
        score = 0.0
        if usual:
            _, usual_run, usual_in, usual_out, usual_cpu = usual
            if run < usual_run:  # less CPU is no loss where there was less to do
                usual_cpu *= run / usual_run
            # The share of each time that was lost, and of the CPU that was not had.
            on_run = (run - usual_run) / (run + RUN_SLACK_S) if run > usual_run else 0.0
            on_in = (stage_in - usual_in) / (stage_in + SLACK_S) if stage_in > usual_in else 0.0
            on_out = (
                (stage_out - usual_out) / (stage_out + SLACK_S) if stage_out > usual_out else 0.0
            )
            starved = cpu is not None and cpu < usual_cpu
            on_cpu = (usual_cpu - (cpu or 0.0)) / (usual_cpu + CPU_SLACK_S) if starved else 0.0

            jobs, host_run, host_in, host_out, host_cpu = self.hosts.get(host or "", NO_RECORD)
            jobs += 1.0
            rate = 1.0 / jobs if jobs * HOST_RATE < 1.0 else HOST_RATE
            host_run += rate * (on_run - host_run)
            host_in += rate * (on_in - host_in)
            host_out += rate * (on_out - host_out)
            host_cpu += rate * (on_cpu - host_cpu)
            excess = (run + RUN_SLACK_S) / (STRAGGLING * usual_run + RUN_SLACK_S)
            score = log(
                (1.0 + OWN_GAIN * on_run + HOST_GAIN * host_run)
                * (1.0 + OWN_GAIN * on_in + HOST_GAIN * host_in)
                * (1.0 + OWN_GAIN * on_out + HOST_GAIN * host_out)
                * (1.0 + OWN_GAIN * on_cpu + HOST_GAIN * host_cpu)
                * (excess if excess > 1.0 else 1.0)
            )
            if learn and host:
                if self.hosts.pop(host, None) is None:
                    drop_older_half(self.hosts, self.capacity)
                self.hosts[host] = jobs, host_run, host_in, host_out, host_cpu
        if learn and not host_only:
            self._follow(self.types, job_type, times, of_type=True)
            if identity:
                self._follow(self.identities, identity, times, of_type=False)
        return score

    def _follow(self, table: dict[str, list[float]], key: str, times: Times, of_type: bool) -> None:
        *seconds, cpu = times
        usual = table.pop(key, None)
        if usual is None:
            drop_older_half(table, self.capacity)
            table[key] = [1, *seconds, cpu or 0.0]
            return
        table[key] = usual
        usual[0] += 1
        early = 1 / usual[0]
        if of_type:
            fall, rise = max(TYPE_FALL, early), max(TYPE_RISE, early)
        elif cpu and cpu > MORE_WORK * usual[4] + CPU_SLACK_S:
            fall, rise = FALL, MORE_WORK_RISE
        else:
            fall, rise = FALL, RISE
        if cpu is not None:
            usual[4] += max(early, CPU_RATE) * (cpu - usual[4])
        for column, time in enumerate(seconds, 1):
            if step := time - usual[column]:
                most = usual[column] + RUN_SLACK_S
                usual[column] += fall * step if step < 0 else rise * min(step, most)


def _fields(x: dict[Any, Any]) -> tuple[str, str, str | None, Times]:
    times = x.get("run", 0.0), x.get("stage_in", 0.0), x.get("stage_out", 0.0), x.get("cpu")
    return x.get("identity", ""), x.get("type", ""), x.get("host"), times
