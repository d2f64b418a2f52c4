"""A job type uses far more or far less than it requests, or its use of memory has shifted."""

from typing import Any, Final

from condorwatch.models.alerts.wording import AlertText, of_type
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.resource_mismatch.advice import advise, slack_of
from condorwatch.models.detectors.resource_mismatch.findings import (
    ResourceFinding,
    describe_finding,
    find,
)
from condorwatch.models.detectors.resource_mismatch.recording import (
    record_attempt,
    record_submission,
)
from condorwatch.models.detectors.resource_mismatch.totals import OTHER_TYPES, RUN_USAGE, RunUsage
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.status import TypeStatus, WorkflowStatus
from condorwatch.schema.transitions import Transition
from condorwatch.usage_text import describe_saving, submit_lines

REVISED_AT: Final = 1.5  # times as many jobs; until then, the same findings get no new record


class ResourceMismatch(Detector):
    """Keeps each run's usage for its status, and reports the types whose requests are far off."""

    name = kind = "resource_mismatch"
    outlives_workflow = True  # the advice is for the next run

    def on_submitted(self, workflow: Workflow, job: Job) -> None:
        if job.facts.subdag is None:
            record_submission(workflow, job)

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.facts.subdag is None and not job.facts.service:
            record_attempt(workflow, self.owners[workflow.owner], job, transition)

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        self.on_ended(workflow, job, transition)

    def on_run_began(self, workflow: Workflow) -> None:
        RUN_USAGE.forget(workflow)
        for problem in self.all_firing(workflow):
            self.resolve(workflow, "another run began", problem.evidence["type"])

    def on_periodic_check(self, workflow: Workflow) -> None:
        if run := RUN_USAGE.get(workflow):
            for name in list(run.unchecked):
                self._check_type(workflow, run, name)

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        self.on_periodic_check(workflow)

    def _check_type(self, workflow: Workflow, run: RunUsage, name: str) -> None:
        totals = run.types.get(name)
        findings = find(totals) if totals and name != OTHER_TYPES else []
        if not (totals and findings):
            del run.unchecked[name]
            self.resolve(workflow, "the requests now fit", name)
            return
        problem = self.firing(workflow, name)
        if problem and not workflow.ended and _is_current(problem, findings, totals.succeeded):
            return
        del run.unchecked[name]
        usage = totals.summary()
        advice = advise(workflow, self.owners[workflow.owner], name, totals, slack_of(run))
        evidence: dict[str, Any] = {
            "type": name,
            "succeeded": totals.succeeded,
            "findings": [each._asdict() for each in findings],
            "submit_lines": submit_lines(usage, advice),
            "saving": describe_saving(usage, advice),
        }
        self.fire(
            workflow, name, severity="warning" if findings[0].warns else "info", evidence=evidence
        )

    def report(self, workflow: Workflow, status: WorkflowStatus) -> None:
        if (run := RUN_USAGE.get(workflow)) is None:
            return
        listed = {each.type: each for each in status.types}
        owner, slack = self.owners[workflow.owner], slack_of(run)
        for name, totals in run.types.items():
            advice = advise(workflow, owner, name, totals, slack)
            if name == OTHER_TYPES or not (name in listed or advice or totals.succeeded):
                continue
            if (entry := listed.get(name)) is None:
                status.types.append(entry := TypeStatus(name, totals.succeeded, [], None))
            entry.usage, entry.advice = totals.summary(), advice

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        first, *others = findings = [ResourceFinding(**each) for each in evidence["findings"]]
        summary = f"{of_type(first.jobs, 'job', evidence['type'])} {describe_finding(first)}"
        sentences = [
            f"{of_type(each.jobs, 'job', None)} {describe_finding(each)}." for each in others
        ]
        kinds = {(each.resource, each.finding) for each in findings}
        if ("gpus", "waste") in kinds:
            sentences.append("Check that the program finds the GPU, or remove request_gpus.")
        if any(finding == "overrun" for _, finding in kinds):
            sentences.append(
                "That slows other jobs, and a pool that enforces limits holds such jobs."
            )
        if ("memory", "shift") in kinds:
            sentences.append("Check whether the program or its input has changed.")
        if lines := [line for line in evidence["submit_lines"] if not line.startswith("#")]:
            if saving := evidence.get("saving"):
                sentences.append(f"Better requests would have saved {saving}.")
            sentences.append(f"Put these lines in the submit file: {'; '.join(lines)}")
        elif kinds - {("gpus", "waste"), ("memory", "shift")}:
            sentences.append("If later jobs will be like these, request what they use.")
        return AlertText(summary, " ".join(sentences))


def _is_current(problem: Problem, findings: list[ResourceFinding], succeeded: int) -> bool:
    told = [ResourceFinding(**each) for each in problem.evidence["findings"]]
    same = [(a.resource, a.finding, a.warns) for a in told] == [
        (b.resource, b.finding, b.warns) for b in findings
    ]
    return bool(same and succeeded < REVISED_AT * problem.evidence["succeeded"])
