"""A workflow's life: declared, checked from time to time, and forgotten."""

from collections.abc import Callable
from math import ceil
from typing import Final

from msgspec import Struct, json
from msgspec.structs import replace

from condorwatch.models.context import EngineContext
from condorwatch.models.detectors.hooks import Hooks
from condorwatch.models.forecast.counting import PROGRESS, count_afresh
from condorwatch.models.observer import Observer
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER, REMOVED, UNKNOWN, Owner, Workflow
from condorwatch.models.tracking.clusters import PlainJobIndex
from condorwatch.models.tracking.dagman import DagmanTracker, keep_own_cluster
from condorwatch.models.tracking.factories import FactoryTracker, has_paused_factory
from condorwatch.models.tracking.jobs import JobTracker
from condorwatch.models.tracking.node_outcomes import NodeOutcomes
from condorwatch.models.tracking.runs import RunTracker, over_at
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import WorkflowFacts
from condorwatch.settings.detection import Limit

MOST_WORKFLOWS: Final = 100_000  # for each owner, so that one user cannot fill the memory
LINGER_S: Final = 3600  # a workflow that ended without a problem is kept this long
ABANDONED_S: Final = 30 * 86400  # a workflow in no log or queue for this long is forgotten
REMEMBER_S: Final = 1800  # ended jobs' ids are kept at least this long, to recognise copies
REMEMBERED_JOBS: Final = 1000  # fewer ids than this cost too little to be worth forgetting
# Periodic checks are frequent in a young workflow, whose owner is probably watching, and rare in
# a small one that has only to wait for its jobs, because there can be very many of those.
YOUNG_CHECK_GAP_S, CHECK_GAP_S, SMALL_CHECK_GAP_S = 20, 60, 120
YOUNG_S, FEW_JOBS = 1200, 5
LONGEST_CHECK_GAP_S: Final = 900.0  # the gap grows to this during a silence
LONGEST_HELD_GAP_S: Final = 6 * 3600.0  # and to this while all of its jobs are held
# Release 0.1.0 merged these detectors' problems past its limit under a key that nothing resolves.
MERGED_KEYS: Final = ("black_hole/", "host_slow/", "daemon_fault/")
MERGED_QUIET_S: Final = 2 * 3600  # as long as a host or a daemon must be quiet
LEARNED_FACTS: Final = ("owner", "schedd", "has_memory_retries", "shape")


class AppliedLimits(Struct):
    """The digest of the configured limits that the stored workflows were last checked with."""

    digest: str = ""


APPLIED_LIMITS = Memory("AppliedLimits", AppliedLimits)


class WorkflowTracker:
    """Follows each workflow from its declaration until it is forgotten."""

    def __init__(
        self,
        context: EngineContext,
        hooks: Hooks,
        observer: Observer,
        kept_after_end: set[str],
        touched: set[str],
        on_limit: Callable[[Workflow, str], None],
        on_left: Callable[[Workflow], None],
    ) -> None:
        self._workflows, self._owners = context.workflows, context.owners
        self._timers, self._alerting = context.timers, context.alerting
        self._expire_after = context.settings.expire_after
        self._silence_limits = context.settings.stall_limit, context.settings.user_hold_limit
        self._hooks = hooks
        self._observer = observer
        self._touched = touched
        self._on_limit, self._on_left = on_limit, on_left
        self.plain_jobs = PlainJobIndex(context.workflows)
        self.runs = runs = RunTracker(context, hooks, kept_after_end, self._run_changed)
        self._outcomes = NodeOutcomes(hooks, context.timers, observer, runs.drained)
        self._jobs = JobTracker(hooks, self._outcomes, observer, runs, self.plain_jobs)
        context.timers.register("pulse", self._check)
        context.timers.register("changed_limits", self._apply_limits)
        context.timers.register("merged", self._expire_merged)
        self._resume(context.settings.limits)
        self.handlers = {
            **self._jobs.handlers,
            **self._outcomes.handlers,
            **DagmanTracker(runs, self._jobs, self._outcomes).handlers,
            **FactoryTracker(runs.resume, runs.drained).handlers,
        }

    def declare(self, facts: WorkflowFacts, time: float, clock: float) -> Workflow | None:
        """Creates or updates the workflow. Returns None if its owner has too many."""
        if workflow := self._workflows.get(facts.id):
            workflow.facts = _with_known(facts, workflow.facts)
            keep_own_cluster(workflow)
            if facts.owner and facts.owner != workflow.owner:
                self._change_owner(workflow, facts.owner)
        else:
            workflow = Workflow(facts.id, facts, facts.owner or "", now=time)
            owner = self._owners.setdefault(workflow.owner, Owner())
            if owner.workflows >= MOST_WORKFLOWS:
                self._on_limit(workflow, f"{MOST_WORKFLOWS:,} workflows")
                return None
            owner.workflows += 1
            self._workflows[facts.id] = workflow
            workflow.now = 0.0
            self._plan_check(workflow, max(time, clock) + self._expire_after)
        self._touched.add(facts.id)
        return workflow

    def close(self, workflow: Workflow) -> None:
        """Reports all that is pending, because the source has no more events for now."""
        if workflow.outcome == REMOVED:  # its jobs went with it, though no log may say so yet
            self._jobs.abandon(workflow)
        self._outcomes.stop_waiting(workflow)
        if workflow.ended:
            self._alerting.flush(workflow)  # so that the run's summary lists its pending alerts
            self.runs.finish(workflow)
        self._alerting.flush(workflow)
        for job in workflow.jobs.values():
            self._observer.job_left(workflow, job)

    def _resume(self, limits: tuple[Limit, ...]) -> None:
        """Schedules the checks that restored state needs after an upgrade or new limits."""
        for workflow in self._workflows.values():
            if PROGRESS.key not in workflow.memory and workflow.started:
                count_afresh(workflow, from_start=False)
        site = self._workflows[""]
        applied, digest = APPLIED_LIMITS.of(site), stable_id(json.encode(limits))
        if applied.digest != digest:
            applied.digest = digest
            for workflow in self._workflows.values():
                if workflow.id and workflow.started:
                    self._timers.add(workflow, workflow.now, "changed_limits")
            for key in MERGED_KEYS:
                if problem := site.problems.get(key):
                    self._timers.add(site, problem.changed + MERGED_QUIET_S, "merged", key)

    def _expire_merged(self, site: Workflow, key: str) -> None:
        if problem := site.problems.get(key):
            self._alerting.resolve(site, problem, "expired")

    def _apply_limits(self, workflow: Workflow, _: str = "") -> None:
        if workflow.facts.owner and not workflow.owner:  # release 0.1.0 passed over a late owner
            self._change_owner(workflow, workflow.facts.owner)
            return
        for hook in self._hooks.limits_changed:
            hook(workflow)

    def _change_owner(self, workflow: Workflow, name: str) -> None:
        open_alerts = sum(problem.firing for problem in workflow.problems.values())
        old, new = self._owners[workflow.owner], self._owners.setdefault(name, Owner())
        for owner, sign in ((old, -1), (new, 1)):
            owner.workflows += sign
            owner.open_alerts += sign * open_alerts
        workflow.owner = name
        self._apply_limits(workflow)
        self._alerting.revise_open(workflow)

    def _run_changed(self, workflow: Workflow) -> None:
        if workflow.ended:
            self._tell_parent(workflow)
            self._plan_check(workflow, max(over_at(workflow), workflow.now))
        else:
            self._plan_check(workflow, workflow.last_progress + YOUNG_CHECK_GAP_S)

    def _plan_check(self, workflow: Workflow, time: float) -> None:
        """Adds no deadline if an earlier check is planned, so that the heap stays small."""
        if not workflow.now < workflow.next_check <= time:
            workflow.next_check = time
            self._timers.add(workflow, time, "pulse")

    def _check(self, workflow: Workflow, _: str) -> None:
        now = workflow.now
        if now < workflow.next_check:
            return
        silence = now - workflow.last_progress
        abandoned = silence > ABANDONED_S and now - workflow.last_in_queue > ABANDONED_S
        if abandoned or not workflow.started:
            self.retire(workflow)
        elif workflow.ended:
            self._check_ended(workflow)
        elif silence > LINGER_S and not (
            workflow.managed or workflow.jobs or has_paused_factory(workflow)
        ):
            self.runs.end_by_count(workflow)
        else:
            self._tell_parent(workflow)
            self._forget_old_jobs(workflow)
            for hook in self._hooks.periodic_checks(workflow):
                hook(workflow)
            self._plan_check(workflow, now + self._check_gap(workflow, silence))

    def _check_gap(self, workflow: Workflow, silence: float) -> float:
        young = workflow.now - workflow.started < YOUNG_S
        step = (
            SMALL_CHECK_GAP_S
            if _is_small(workflow)
            else YOUNG_CHECK_GAP_S
            if young
            else CHECK_GAP_S
        )
        # Rounded up, because a gap too small to change a timestamp would never end.
        to_limits = [ceil(limit - silence) for limit in self._silence_limits if limit > silence]
        if silence < 3 * step:
            return min([step, *to_limits])
        # Old logs make the clock leap by months, so skip the checks in between.
        leap = 0.0 if to_limits else self._timers.horizon - workflow.now
        if not workflow.is_all_held:
            return min(silence // 3, max(LONGEST_CHECK_GAP_S, leap))
        # Only a limit can change anything until a hold ends, which plans the next check.
        longest = max(LONGEST_HELD_GAP_S, leap)
        return min(silence, longest, *to_limits) if to_limits else min(silence // 3, longest)

    def _check_ended(self, workflow: Workflow) -> None:
        if workflow.now < over_at(workflow):
            self._plan_check(workflow, over_at(workflow))
            return
        self._jobs.abandon(workflow)
        self.runs.resolve_ended(workflow)
        self.runs.finish(workflow)
        problems = workflow.problems.values()
        has_open_problem = problems and any(problem.resolution is None for problem in problems)
        until = workflow.ended + (self._expire_after if has_open_problem else LINGER_S)
        if workflow.now < until:
            self._plan_check(workflow, until)
        else:
            self.retire(workflow)

    def _tell_parent(self, workflow: Workflow) -> None:
        """Passes progress to the parent DAG, whose own periodic check passes it further up."""
        parent = self._workflows.get(workflow.facts.parent) if workflow.facts.parent else None
        if parent and (
            parent.last_progress < workflow.last_progress
            or parent.last_in_queue < workflow.last_in_queue
        ):
            parent.last_progress = max(parent.last_progress, workflow.last_progress)
            parent.last_in_queue = max(parent.last_in_queue, workflow.last_in_queue)
            self._touched.add(parent.id)

    def _forget_old_jobs(self, workflow: Workflow) -> None:
        old_enough = workflow.now > workflow.finished_since + REMEMBER_S
        if old_enough and len(workflow.finished) > REMEMBERED_JOBS:
            if workflow.finished_earlier:
                workflow.forgotten_until = workflow.finished_since
            workflow.finished_earlier, workflow.finished = workflow.finished, set()
            workflow.finished_since = workflow.now

    def retire(self, workflow: Workflow) -> None:
        if not workflow.ended:
            workflow.ended, workflow.outcome = workflow.last_progress, UNKNOWN
        for problem in workflow.problems.values():
            self._alerting.resolve(workflow, problem, "expired")
        self.close(workflow)
        for held in (workflow.deadlines, workflow.finished, workflow.finished_earlier):
            held.clear()
        workflow.due = NEVER
        self._owners[workflow.owner].workflows -= 1
        del self._workflows[workflow.id]
        self._on_left(workflow)


def _is_small(workflow: Workflow) -> bool:
    """A DAG with no job running does not count, because its DAGMan may have stopped."""
    if workflow.facts.dag:
        return 0 < (workflow.facts.nodes or 0) < FEW_JOBS and workflow.counts.running > 0
    return len(workflow.jobs) + workflow.done < FEW_JOBS


def _with_known(new: WorkflowFacts, old: WorkflowFacts) -> WorkflowFacts:
    """A declaration from one log can arrive after another log's that knew more."""
    known = {
        name: value
        for name in LEARNED_FACTS
        if getattr(new, name) in (None, "") and (value := getattr(old, name)) is not None
    }
    return replace(new, **known) if known else new
