"""In a very large run, the models learn from a sample of the jobs. They still judge every one."""

from typing import Final

from condorwatch.models.detectors.job_groups import MOST_IDENTITIES
from condorwatch.models.forecast.counting import PROGRESS
from condorwatch.models.state.structs import Job, Workflow

LARGE_RUN: Final = MOST_IDENTITIES  # successes; up to here each node's own times are remembered
WELL_KNOWN: Final = 1000  # successes of one stage, which is several times any model's window
ONE_IN: Final = 8  # this saves a tenth of the engine's time


def is_outside_sample(workflow: Workflow, job: Job) -> bool:
    """Whether a job that has just succeeded is outside the sample."""
    if workflow.counts.succeeded <= LARGE_RUN or job.facts.service:
        return False
    done = PROGRESS.of(workflow).stage(job.facts.type, job.facts.level).done
    return done > WELL_KNOWN and done % ONE_IN > 0
