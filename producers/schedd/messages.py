"""What passes between discovery and the process that talks to HTCondor."""

from msgspec import Struct

from condorwatch.producers.formats.job_ads import Ad, Snapshot


class Request(Struct):
    interval: float
    timeout: int
    attributes: list[str]
    owner: str | None  # None for all users
    history_since: float | None = None  # None to leave the history alone
    site_logs: bool = False  # whether to look for the global event log and the daemons' logs
    ce_config: str = ""


class SiteLogs(Struct, tag=True):
    event_log: str | None
    rotated_event_logs: list[str]
    daemon_logs: list[str]


class QueueResult(Struct, tag=True):
    """One look at the queue and the history."""

    time: float  # of its start
    snapshot: Snapshot | None = None
    departures: list[Ad] = []  # the last ads of the jobs that have left since the round before
    faults: dict[str, str] = {}  # by what was consulted

    @property
    def ads(self) -> list[Ad]:
        return [*(self.snapshot.ads if self.snapshot else ()), *self.departures]


News = SiteLogs | QueueResult
