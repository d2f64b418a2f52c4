"""The `[detection]` settings: all that can change an alert, given the same transitions."""

from typing import Annotated

from msgspec import Meta

from condorwatch.settings.section import Positive, Section

Count = Annotated[int, Meta(ge=1)]


class Limit(Section, frozen=True):
    """Seconds that jobs may run or wait. `owner` and `type` are shell patterns."""

    owner: str = "*"
    type: str = "*"
    run: Positive | None = None
    queue: Positive | None = None
    workflow: str = "*"  # a shell pattern for the name of the workflows that `deadline` applies to
    deadline: Positive | None = None  # seconds from a run's start by which it must finish

    def __post_init__(self) -> None:
        if self.workflow != "*" and (self.run or self.queue):
            raise ValueError("workflow applies only to deadline; give run and queue an entry apart")
        if self.type != "*" and self.deadline:
            raise ValueError("a deadline is for a whole workflow, so it takes workflow, not type")


class DetectionSettings(Section, frozen=True):
    """The limits at which detectors raise alerts."""

    sensitivity: Annotated[float, Meta(ge=0.25, le=4)] = 1.0
    min_delay: Annotated[float, Meta(ge=0, le=1e9)] = 900
    limits: tuple[Limit, ...] = ()
    stall_limit: Positive = 86400
    user_hold_limit: Positive = 14400
    retry_limit: Count = 3
    bounce_limit: Count = 3
    failing_share: Annotated[float, Meta(gt=0, le=1)] = 0.25
    expire_after: Positive = 86400
