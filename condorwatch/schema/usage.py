"""What a workflow's jobs used and requested, and what they should request. A MB is 1,024 KB."""

from msgspec import Struct


class Use(Struct, frozen=True, omit_defaults=True):
    """How much of one resource a type's jobs used. A figure that no log gave is None."""

    mean: float | None = None
    largest: float | None = None
    requested: float | None = None  # by the latest job


class Hours(Struct):
    """Totals over the ended attempts of a run.

    A resource's hours, used and requested, count only the attempts for which both are known.
    """

    run: float = 0.0  # in a slot, lost or not
    lost_to_evictions: float = 0.0
    lost_to_holds: float = 0.0  # the attempts that a hold cut short, not the time spent held
    lost_to_failures: float = 0.0  # attempts that failed or were removed
    cpu_used: float = 0.0
    cpu_requested: float = 0.0
    memory_gb_used: float = 0.0  # each attempt's peak, for its whole time
    memory_gb_requested: float = 0.0
    disk_gb_used: float = 0.0
    disk_gb_requested: float = 0.0
    gpu_used: float = 0.0
    gpu_requested: float = 0.0

    @property
    def lost(self) -> float:
        return self.lost_to_evictions + self.lost_to_holds + self.lost_to_failures


class TypeUsage(Struct, frozen=True):
    """What the jobs of one type used in this run."""

    jobs: int  # that succeeded
    killed: int  # attempts that were stopped at their limit of memory or disk
    memory_mb: Use
    disk_mb: Use
    cpus: Use
    gpus: Use
    hours: Hours


class Advice(Struct, frozen=True, omit_defaults=True):
    """What a type's jobs should request. A key is left out where there is too little to go by."""

    memory_mb: int | None = None
    retry_memory_mb: tuple[int, ...] = ()
    disk_mb: int | None = None
    cpus: int | None = None
    # What it would have saved in this run. A request that must rise saves nothing.
    saves_memory_gb_hours: float = 0.0
    saves_disk_gb_hours: float = 0.0
    saves_cpu_hours: float = 0.0
    from_earlier_runs: bool = False  # the owner's earlier jobs of this type count too
    has_retry_command: bool = False  # the schedd is known to have retry_request_memory


class WorkflowUsage(Struct, frozen=True):
    """The hours of a whole run, and where the lost ones went."""

    hours: Hours
    lost_by_cause: dict[str, float]  # a diagnosed cause, or else `evicted` or `removed`
    lost_by_host: dict[str, float]  # of a bounded number of hosts, so it may add up to less
