"""The parts of an engine that its trackers and detectors share."""

from dataclasses import dataclass

from condorwatch.models.alerts.lifecycle import AlertLifecycle
from condorwatch.models.state.structs import Owner, Workflow
from condorwatch.models.state.timers import Timers
from condorwatch.settings.detection import DetectionSettings


@dataclass(frozen=True)
class EngineContext:
    """One source's settings, state, timers and alerts."""

    settings: DetectionSettings
    workflows: dict[str, Workflow]
    owners: dict[str, Owner]
    timers: Timers
    alerting: AlertLifecycle
