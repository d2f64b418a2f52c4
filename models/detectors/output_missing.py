"""A job exited 0 without an output that it declared."""

from posixpath import basename
from typing import Any, Final

from msgspec import Struct

from condorwatch.models.alerts.wording import (
    MOST_EXAMPLES,
    AlertText,
    group_key,
    subject,
)
from condorwatch.models.detectors.base import RerunDetector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import (
    SUCCEEDED,
    AttemptEvidence,
    Job,
    NodeFailures,
    Problem,
    Workflow,
)
from condorwatch.schema.transitions import Diagnosis, JobFacts, Transition

MOST_FILES: Final = 10_000  # bounds the file names remembered for a workflow


class MissingOutputs(Struct):
    """The files that jobs failed to write, so that a later missing input can be explained."""

    producers: dict[str, tuple[str, str]] = {}  # by file name: the node, and its alert


MISSING_OUTPUTS = Memory("MissingOutputs", MissingOutputs)


def producer_evidence(workflow: Workflow, diagnosis: Diagnosis) -> dict[str, Any]:
    """Evidence that links a missing input to the job that should have written it."""
    if diagnosis.cause == "missing_input" and diagnosis.subject:
        found = MISSING_OUTPUTS.of(workflow).producers.get(basename(diagnosis.subject))
        if found:
            return {"producer": found[0], "caused_by": [found[1]]}
    return {}


class OutputMissing(RerunDetector):
    """Reports jobs that succeeded without writing a declared output."""

    name = kind = "output_missing"

    def on_false_success(self, workflow: Workflow, job: Job, diagnosis: Diagnosis) -> None:
        if not diagnosis.missing_outputs:
            return
        problem = self.fire(
            workflow,
            group_key(job),
            job=job,
            cause="missing_output",
            evidence={"type": job.facts.type},
            attempt=AttemptEvidence(subjects=diagnosis.missing_outputs[:MOST_EXAMPLES]),
        )
        producers = MISSING_OUTPUTS.of(workflow).producers
        for name in diagnosis.missing_outputs[: MOST_FILES - len(producers)]:
            producers[basename(name)] = job.node or f"job {job.id}", problem.id

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        """A child's failure or hold can be the first proof."""
        missed = transition.diagnosis
        if missed and missed.producer and missed.subject:
            producer = missed.producer
            parent = Job(producer.job, producer.node, JobFacts(producer.type), transition.time)
            unmade = Diagnosis("missing_output", missing_outputs=(basename(missed.subject),))
            # Its node was counted as a success, so nothing would note that it has run again.
            failures = NodeFailures(parent.cluster, [parent.key], hidden=True)
            workflow.node_failures.setdefault(producer.node, failures)
            self.on_false_success(workflow, parent, unmade)

    on_interrupted = on_failed

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        files = problem.evidence.get("subjects") or ["a declared output"]
        named = ", ".join(files[:3]) + (" and others" if len(files) > 3 else "")
        advice = (
            "Jobs that need the file will fail. Find out why the job did not write it, and make"
            " it exit non-zero when it fails (set -e)"
        )
        if workflow.facts.dag and workflow.outcome != SUCCEEDED:
            advice += ". The node runs again only if its DONE line is taken out of the rescue file"
        summary = f"{subject(problem, 'exited 0', 'exited 0')} without writing {named}"
        return self.with_rerun(workflow, summary, advice)
