"""What a detector is. To add one, write its file and list it in `detectors/__init__.py`."""

from typing import Any, ClassVar, Final

from condorwatch.models.alerts import attempts, sharing
from condorwatch.models.alerts.lifecycle import Quota
from condorwatch.models.alerts.rerun import family, rerun_command
from condorwatch.models.alerts.rerun_jobs import rerun_failed_command
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.context import EngineContext
from condorwatch.models.state.structs import (
    SUCCEEDED,
    AttemptEvidence,
    Job,
    NodeFailures,
    Problem,
    Workflow,
)
from condorwatch.schema.alerts import Severity
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Diagnosis, Event, Transition

MOST_VARIANTS: Final = 5  # unlike errors of one group with an alert each; the rest share one
OTHER_VARIANTS: Final = "others"


class Detector:
    """Turns changes of state into problems of one kind.

    One instance serves all of a source's workflows, so it keeps its state in a `Memory`, never on
    itself. The time is `workflow.now`. Only the hooks that a detector overrides are called.
    """

    name: ClassVar[str]  # part of alert ids and stored state, so it must never change
    kind: ClassVar[str]
    outlives_workflow: ClassVar[bool] = False  # its alerts stay open until they expire
    only_reviews: ClassVar[bool] = False  # `on_periodic_check` concerns just its own problems
    only_reports: ClassVar[bool] = False  # it adds to statuses, and no alert depends on it
    events: ClassVar[tuple[str, ...]] = ()  # those that `on_event` is given

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if name.startswith("on_") and not hasattr(Detector, name):
                raise TypeError(
                    f"{cls.__name__}.{name} is not a hook, so it would never be called."
                )

    def __init__(self, context: EngineContext) -> None:
        self.settings = context.settings
        self.workflows = context.workflows
        self.owners = context.owners
        self._site = context.workflows[""]
        self._timers = context.timers
        self._alerting = context.alerting

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        """Words the problem's alert from its evidence."""
        raise NotImplementedError

    def on_submitted(self, workflow: Workflow, job: Job) -> None:
        """The job is new, and idle."""

    def on_duplicated(self, workflow: Workflow, job: Job, first: Job) -> None:
        """The job's node already has a live job from another submission."""

    def on_matched(self, workflow: Workflow, job: Job, idle_since: float) -> None:
        """The job stopped waiting: its input transfer or its program began."""

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        """The job was evicted or held. Its times still describe the attempt that is over."""

    def on_released(self, workflow: Workflow, job: Job) -> None:
        """The job is idle again after a hold."""

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        """The job left the queue, from any state; `job.state` says how."""

    def on_ended_again(self, workflow: Workflow, transition: Transition) -> None:
        """Another log reports the end of a job that has left."""

    def on_false_success(self, workflow: Workflow, job: Job, diagnosis: Diagnosis) -> None:
        """The job exited 0, but left an output or its Kickstart record missing."""

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        """The job has failed, even after its POST script. `transition` shows the failure."""

    def on_recovered(self, workflow: Workflow, failures: NodeFailures) -> None:
        """A node that had gone wrong has now succeeded."""

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        """One of `events`, before it changes any state. Another log may repeat it."""

    def on_periodic_check(self, workflow: Workflow) -> None:
        """Time has passed in a running workflow: 20 s if it is young and busy, else up to 15 min.

        It can be hours while all its jobs are held, and days if the clock leaps while the workflow
        is silent past every limit.
        """

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        """A time given to `schedule` has come. What it was about may be over."""

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        """Nothing is left to run, perhaps for a pause. `transition` is DAGMan's exit, if seen."""

    def on_run_began(self, workflow: Workflow) -> None:
        """A run begins: the workflow's first, a DAG submitted again, or jobs after a long pause."""

    def on_run_ended(self, workflow: Workflow) -> None:
        """The run is over, and its outcome and counts are final.

        If the source closes during a pause, the run may go on later, and then this is called again.
        """

    def on_limits_changed(self, workflow: Workflow) -> None:
        """Other `[[detection.limits]]` may apply now: the settings or the owner have changed."""

    def report(self, workflow: Workflow, status: WorkflowStatus) -> None:
        """Adds to the workflow's status. It must not change anything that an alert depends on."""

    def schedule(self, workflow: Workflow, time: float, key: str = "") -> None:
        self._timers.add(workflow, time, self.name, key)

    def site_at(self, workflow: Workflow) -> Workflow:
        """Returns the holder of site-wide problems and memory, set to this workflow's time."""
        self._site.now = workflow.now
        return self._site

    def fire(
        self,
        workflow: Workflow,
        key: str = "",
        *,
        job: Job | None = None,
        severity: Severity = "warning",
        cause: str | None = None,
        permanent: bool | None = None,
        host: str | None = None,
        evidence: dict[str, Any] | None = None,
        attempt: AttemptEvidence | None = None,
        owner: str | None = None,
        quota: Quota | None = None,
    ) -> Problem:
        """Raises the problem, or updates it. Jobs that go wrong alike share a key.

        With a job, the severity can only rise. Evidence must be made of JSON values. What is
        true of this attempt alone belongs in `attempt`, which leaves the alert with its job.
        A site's problem that one user can bring about needs a `quota` in that user's name.
        """
        problem = self._alerting.open(workflow, self.name, key, severity, quota or Quota())
        problem.cause, problem.permanent, problem.host = cause, permanent, host
        problem.owner = owner
        problem.evidence.update(evidence or ())
        if job is not None and attempt is not None:
            attempts.keep(problem, job.key, attempt)
        if job is not None and self.kind not in job.alerts:
            job.alerts += (self.kind,)
        self._alerting.update(workflow, problem, severity, job)
        return problem

    def amend(
        self,
        workflow: Workflow,
        problem: Problem,
        evidence: dict[str, Any],
        severity: Severity | None = None,
    ) -> None:
        problem.evidence.update(evidence)
        self._alerting.update(workflow, problem, severity or problem.severity, None)

    def firing(self, workflow: Workflow, key: str = "") -> Problem | None:
        return sharing.open_problem(workflow, self.name, key) if workflow.problems else None

    def variant_key(self, workflow: Workflow, group: str, variant: str) -> str:
        """The key for one of a group's unlike errors, of which only a few get their own."""
        key, rest = f"{group}#{variant}", f"{group}#{OTHER_VARIANTS}"
        if self.firing(workflow, key):
            return key
        prefix = f"{self.name}/{group}#"
        variants = sum(
            name.startswith(prefix) and problem.resolution is None
            for name, problem in workflow.problems.items()
        )
        return key if variants < MOST_VARIANTS else rest

    def all_firing(self, workflow: Workflow) -> list[Problem]:
        if not workflow.problems:
            return []
        return [
            member
            for problem in workflow.problems.values()
            if problem.detector == self.name and problem.resolution is None
            for member in sharing.members(workflow, problem)
        ]

    def firing_with(self, workflow: Workflow, job_key: str) -> list[Problem]:
        """Those of `all_firing` that the job is in, without visiting a shared alert's others."""
        return [
            member
            for problem in workflow.problems.values()
            if job_key in problem.jobs and problem.detector == self.name and not problem.resolution
            for member in sharing.members_with(workflow, problem, job_key)
        ]

    def resolve(self, workflow: Workflow, why: str, key: str = "") -> None:
        if workflow.problems and (problem := self.firing(workflow, key)):
            self._alerting.resolve(workflow, problem, why)

    def leave(self, workflow: Workflow, job_key: str, why: str) -> None:
        """Takes a job out of this detector's problems. One that is left empty resolves."""
        for problem in workflow.problems.values():
            if job_key in problem.jobs and problem.detector == self.name:
                self._alerting.remove(workflow, problem, job_key, why)


class NodeDetector(Detector):
    """A detector whose problems with a node end when a later attempt of it succeeds."""

    def on_recovered(self, workflow: Workflow, failures: NodeFailures) -> None:
        for job_key in failures.jobs:
            self.leave(workflow, job_key, "succeeded on a later attempt")


class RerunDetector(NodeDetector):
    """A detector whose alerts give the command that runs a DAG again, once it has ended."""

    outlives_workflow = True
    events = (Event.WORKFLOW_STARTED,)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if workflow.ended:
            self._revise_family(workflow)

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        if workflow.facts.dag and not workflow.facts.parent:
            self._revise_family(workflow)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        for problem in self.all_firing(workflow):
            self._alerting.revise(workflow, problem)

    def _revise_family(self, workflow: Workflow) -> None:
        """Deadlines let the change of state come first, and have each workflow stored."""
        for dag in family(self.workflows, workflow):
            if self.all_firing(dag):
                self.schedule(dag, workflow.now)

    def with_rerun(self, workflow: Workflow, summary: str, advice: str) -> AlertText:
        """Adds how to run the work again to advice that has no full stop."""
        if not (workflow.facts.dag or workflow.facts.path):
            return AlertText(summary, f"{advice}. Then submit those jobs again.")
        if not workflow.facts.dag:
            how = "Then see how to submit only the failed jobs again"
            return AlertText(summary, f"{advice}. {how}", rerun_failed_command(workflow.facts.path))
        if not (command := rerun_command(self.workflows, workflow)):
            which = "outermost DAG" if workflow.facts.parent else "DAG"
            return AlertText(
                summary, f"{advice}. Then submit the {which} again, once it has ended."
            )
        how = "run the whole DAG again" if workflow.outcome == SUCCEEDED else "resume the DAG"
        return AlertText(summary, f"{advice}. Then {how}", command)
