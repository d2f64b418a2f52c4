"""The table through which the trackers call the detectors."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.structs import Workflow

Hook = TypeVar("Hook", bound=Callable[..., None])


def _overridden(hooks: Iterable[Hook]) -> tuple[Hook, ...]:
    defaults = vars(Detector).values()
    return tuple(hook for hook in hooks if getattr(hook, "__func__", None) not in defaults)


class Hooks:
    """For each hook, the detectors that override it, so that the others cost nothing."""

    def __init__(
        self, detectors: Sequence[Detector], after_run: Callable[[Workflow], None]
    ) -> None:
        self.submitted = _overridden(each.on_submitted for each in detectors)
        self.duplicated = _overridden(each.on_duplicated for each in detectors)
        self.matched = _overridden(each.on_matched for each in detectors)
        self.interrupted = _overridden(each.on_interrupted for each in detectors)
        self.released = _overridden(each.on_released for each in detectors)
        self.ended = _overridden(each.on_ended for each in detectors)
        self.ended_again = _overridden(each.on_ended_again for each in detectors)
        self.false_success = _overridden(each.on_false_success for each in detectors)
        self.failed = _overridden(each.on_failed for each in detectors)
        self.recovered = _overridden(each.on_recovered for each in detectors)
        self.workflow_ended = _overridden(each.on_workflow_ended for each in detectors)
        self.run_began = _overridden(each.on_run_began for each in detectors)
        self.run_ended = (*_overridden(each.on_run_ended for each in detectors), after_run)
        self.limits_changed = _overridden(each.on_limits_changed for each in detectors)
        self.report = _overridden(each.report for each in detectors)
        self._detectors = detectors
        self._periodic_checks: dict[frozenset[str], tuple[Callable[[Workflow], None], ...]] = {}
        self._reviewers = frozenset(each.name for each in detectors if each.only_reviews)

    def periodic_checks(self, workflow: Workflow) -> tuple[Callable[[Workflow], None], ...]:
        """Leaves out the detectors that only review their problems, and have none there."""
        left_out = self._reviewers
        for problem in workflow.problems.values():
            if problem.detector in left_out:
                left_out = left_out - {problem.detector}
        if (hooks := self._periodic_checks.get(left_out)) is None:
            hooks = self._periodic_checks[left_out] = _overridden(
                each.on_periodic_check for each in self._detectors if each.name not in left_out
            )
        return hooks
