"""A job that should have left a Kickstart invocation record left none."""

from condorwatch.models.alerts.wording import AlertText, group_key, subject
from condorwatch.models.detectors.base import RerunDetector
from condorwatch.models.state.structs import AttemptEvidence, Job, Problem, Workflow
from condorwatch.schema.transitions import Diagnosis


class RecordMissing(RerunDetector):
    """Reports Pegasus jobs that succeeded without a Kickstart record."""

    name = kind = "record_missing"

    def on_false_success(self, workflow: Workflow, job: Job, diagnosis: Diagnosis) -> None:
        if diagnosis.record_missing:
            attempt = AttemptEvidence(file=diagnosis.file, extra={"host": job.host})
            evidence = {"type": job.facts.type}
            self.fire(workflow, group_key(job), job=job, evidence=evidence, attempt=attempt)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        return self.with_rerun(
            workflow,
            f"{subject(problem, 'left', 'left')} no Kickstart record, so nothing shows that the"
            " work was done",
            "Check the job's outputs. Then check that it runs under pegasus-kickstart, that its"
            " standard output is not redirected, and that the batch system did not kill it",
        )
