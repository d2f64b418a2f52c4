"""A job that should have left a Kickstart invocation record left none."""

from condorwatch.models.alerts.wording import AlertText, group_key, subject
from condorwatch.models.detectors.base import NodeDetector
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Diagnosis


class RecordMissing(NodeDetector):
    """Reports Pegasus jobs that succeeded without a Kickstart record."""

    name = kind = "record_missing"
    outlives_workflow = True

    def on_false_success(self, workflow: Workflow, job: Job, diagnosis: Diagnosis) -> None:
        if diagnosis.record_missing:
            evidence = {"type": job.facts.type, "file": diagnosis.file, "host": job.host}
            self.fire(workflow, group_key(job), job=job, evidence=evidence)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        return AlertText(
            f"{subject(problem, 'left', 'left')} no Kickstart record, so nothing shows that the"
            " work was done",
            "Check the job's outputs. Then check that it runs under pegasus-kickstart, that its"
            " standard output is not redirected, and that the batch system did not kill it.",
        )
