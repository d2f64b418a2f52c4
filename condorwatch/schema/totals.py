"""What attempts used and lost: of a run, of one job type, cause or host, or of a source."""

from msgspec import Struct


class Totals(Struct, omit_defaults=True, gc=False):
    """Sums over the attempts that have ended. A figure that is 0 is left out of the JSON.

    An attempt is lost unless it succeeded or left a checkpoint. Its lost hours are those that it
    had requested. The hours used and requested cover the attempts whose use is known, so that the
    two can be compared.
    """

    succeeded: int = 0
    failed: int = 0
    removed: int = 0
    held: int = 0
    evicted: int = 0
    script_failures: int = 0  # of a DAG node's PRE script, POST script or submission
    slot_hours: float = 0.0  # from the start of input transfer to the attempt's end
    slot_hours_lost: float = 0.0  # the sum of the next three
    lost_to_failures: float = 0.0  # and to removals
    lost_to_holds: float = 0.0  # the attempts that a hold cut short, not the time spent held
    lost_to_evictions: float = 0.0
    cpu_hours_used: float = 0.0
    cpu_hours_requested: float = 0.0
    cpu_hours_lost: float = 0.0
    gpu_hours_used: float = 0.0
    gpu_hours_requested: float = 0.0
    gpu_hours_lost: float = 0.0
    memory_gb_hours_used: float = 0.0  # by each attempt's peak
    memory_gb_hours_requested: float = 0.0
    memory_gb_hours_lost: float = 0.0
    disk_gb_hours_used: float = 0.0
    disk_gb_hours_requested: float = 0.0


class Share(Totals, omit_defaults=True, gc=False):
    """The part of a run's totals that belongs to one job type, cause, host or site."""

    name: str = ""  # empty for all that are not listed by name
    example: str | None = None  # a job whose attempt was lost


class Breakdown(Struct, omit_defaults=True):
    """A run's totals, divided in several ways. Each list begins with the greatest loss."""

    type: list[Share] = []
    cause: list[Share] = []  # only what went wrong
    host: list[Share] = []  # only the counts and the slot hours
    site: list[Share] = []  # likewise, where glideins name their site
