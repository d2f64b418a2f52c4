"""The settings: a module for each table of the TOML file."""

from pathlib import Path

from condorwatch.settings.dashboard import DashboardSettings
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.diagnosis import DiagnosisSettings
from condorwatch.settings.discovery import DiscoverySettings
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.settings.logs import LogSettings
from condorwatch.settings.monitoring import MonitoringSettings
from condorwatch.settings.notify import NotifySettings
from condorwatch.settings.section import Section
from condorwatch.settings.ship import ShipSettings
from condorwatch.settings.worker import WorkerSettings


class Settings(Section, frozen=True):
    """All settings, as `load_settings` returns them."""

    state_dir: str = "~/.local/state/condorwatch"
    kafka: KafkaSettings = KafkaSettings()
    logs: LogSettings = LogSettings()
    diagnosis: DiagnosisSettings = DiagnosisSettings()
    discovery: DiscoverySettings = DiscoverySettings()
    ship: ShipSettings = ShipSettings()
    detection: DetectionSettings = DetectionSettings()
    worker: WorkerSettings = WorkerSettings()
    notify: NotifySettings = NotifySettings()
    dashboard: DashboardSettings = DashboardSettings()
    monitoring: MonitoringSettings = MonitoringSettings()

    @property
    def state_path(self) -> Path:
        return Path(self.state_dir).expanduser()
