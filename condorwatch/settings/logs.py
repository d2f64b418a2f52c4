"""The `[logs]` settings."""

from zoneinfo import ZoneInfo, available_timezones

from msgspec.structs import force_setattr

from condorwatch.settings.section import Section


class LogSettings(Section, frozen=True):
    """The time zone of timestamps that name none."""

    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.timezone:
            try:
                ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                force_setattr(self, "timezone", _proper_name(self.timezone))

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for this machine's."""
        return ZoneInfo(self.timezone) if self.timezone else None


def _proper_name(typed: str) -> str:
    wanted = "_".join(typed.lower().split())
    for name in available_timezones():
        if name.lower() == wanted:
            return name
    raise ValueError(f"unknown time zone {typed!r}; give one such as America/Chicago")
