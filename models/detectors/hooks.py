"""The detectors' hooks, listed so that one which a detector leaves alone costs nothing."""

from collections.abc import Callable, Sequence

from condorwatch.models.detectors.base import Detector


class Hooks:
    def __init__(self, detectors: Sequence[Detector]) -> None:
        def overriding(name: str) -> tuple[Callable[..., None], ...]:
            inherited = getattr(Detector, name)
            bound = (getattr(detector, name) for detector in detectors)
            return tuple(hook for hook in bound if hook.__func__ is not inherited)

        self.submitted = overriding("on_submitted")
        self.duplicated = overriding("on_duplicated")
        self.matched = overriding("on_matched")
        self.interrupted = overriding("on_interrupted")
        self.released = overriding("on_released")
        self.ended = overriding("on_ended")
        self.ended_again = overriding("on_ended_again")
        self.doubted = overriding("on_doubted")
        self.failed = overriding("on_failed")
        self.recovered = overriding("on_recovered")
        self.pulse = overriding("on_pulse")
        self.workflow_ended = overriding("on_workflow_ended")
        self.limits_changed = overriding("on_limits_changed")
        self.report = overriding("report")
