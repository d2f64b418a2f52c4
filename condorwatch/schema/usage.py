"""What a workflow's jobs used and requested, and what they should request. A MB is 1,024 KB."""

from msgspec import Struct


class Use(Struct, frozen=True, omit_defaults=True):
    """How much of one resource a type's jobs used. A figure that no log gave is None."""

    mean: float | None = None
    largest: float | None = None
    requested: float | None = None  # by the latest job
    killed: int = 0  # attempts that were stopped at their limit of it


class TypeUsage(Struct, frozen=True):
    """What the jobs of one type used in this run."""

    jobs: int  # that succeeded
    killed: int  # attempts that were stopped at their limit of memory or disk
    memory_mb: Use
    disk_mb: Use
    cpus: Use
    gpus: Use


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
    has_retry_command: bool | None = None  # its HTCondor knows retry_request_memory; None: unknown
