"""What passes between `ScheddClient` and the child process that talks to HTCondor."""

from msgspec import Struct

from condorwatch.producers.formats.job_ads import Ad, QueueListing, SlotListing


class Request(Struct):
    """What the child process is to query, and how often."""

    interval: float
    timeout: int
    attributes: list[str]
    owner: str | None  # None for all users
    history_since: float | None = None  # None to leave the history alone
    site_logs: bool = False  # whether to look for the global event log and the daemons' logs
    ce_config: str = ""


class SiteLogs(Struct, tag=True):
    """The paths of the logs that HTCondor's configuration names."""

    event_log: str | None
    rotated_event_logs: list[str]
    daemon_logs: list[str]


class SomeAds(Struct, tag=True):
    """Ads of the next `QueueResult`, sent ahead so that no message takes much memory or time."""

    queued: list[Ad] = []
    departures: list[Ad] = []


class QueueResult(Struct, tag=True):
    """The result of one query of the queue and the history."""

    time: float  # when the query began
    snapshot: QueueListing | None = None
    departures: list[Ad] = []  # the last ads of the jobs that have left since the last query
    faults: dict[str, str] = {}  # by what failed: "schedd", "history" or "ce_config"
    slots: SlotListing | None = None  # now and then, while the negotiator refuses some job
    site_release: str = ""  # the expression under which the schedd releases any job

    @property
    def ads(self) -> list[Ad]:
        return [*(self.snapshot.ads if self.snapshot else ()), *self.departures]


ScheddMessage = SiteLogs | QueueResult
