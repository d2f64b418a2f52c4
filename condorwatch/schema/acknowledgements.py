"""The acknowledgements topic: alerts that somebody has marked as known."""

from datetime import datetime
from typing import Annotated, Final

from msgspec import Meta, Struct

from condorwatch.schema.alerts import SEVERITY_RANK, Alert, Severity

SCHEMA: Final = 1

_Moment = Annotated[datetime, Meta(tz=True)]


class Acknowledgement(Struct, frozen=True, kw_only=True):
    """A record keyed by the alert's id. The last one counts, and one that undoes ends at once."""

    schema: int = SCHEMA
    alert: str
    severity: Severity  # the alert's, when it was acknowledged
    by: str  # as that person's machine names them; Kafka does not check it
    note: str = ""
    time: _Moment
    until: _Moment

    def covers(self, alert: Alert, now: float) -> bool:
        """Whether the alert, as it now stands, needs no attention."""
        return (
            alert.status == "firing"
            and SEVERITY_RANK[alert.severity] <= SEVERITY_RANK[self.severity]
            and now < self.until.timestamp()
        )
