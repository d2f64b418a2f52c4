"""The summary of a DAG that the shipper sends. Its size depends on the job types, not the nodes."""

from typing import Annotated, Final

from msgspec import Meta, Struct

MOST_STAGES: Final = 500  # bounds the record and the cost of a forecast; real DAGs have up to 150
Count = Annotated[int, Meta(ge=0, le=2**53)]


class Stage(Struct, frozen=True, array_like=True, gc=False):
    """The jobs of one type at one level of a DAG. A plain cluster is a stage at level 0."""

    type: str
    level: Count = 0
    jobs: Count = 0
    parents: tuple[Count, ...] = ()  # the positions of earlier stages that some of its jobs await
    chain: Count = 1  # how many of its jobs may have to run one after another
    limit: Count = 0  # how many of its jobs a throttle lets run at once, or 0
    node_size: Count = 1  # the jobs of each of its nodes

    @property
    def key(self) -> str:
        return stage_key(self.type, self.level)


class Shape(Struct, frozen=True, array_like=True, gc=False):
    """A workflow's stages, with every parent before its children."""

    stages: Annotated[tuple[Stage, ...], Meta(max_length=MOST_STAGES)] = ()
    limit: Count = 0  # how many nodes a throttle lets the whole workflow run at once, or 0

    @property
    def nodes(self) -> int:
        return sum(stage.jobs // (stage.node_size or 1) for stage in self.stages)

    def __post_init__(self) -> None:
        for position, stage in enumerate(self.stages):
            if stage.parents and max(stage.parents) >= position:
                raise ValueError("a stage must come after its parents")


def stage_key(job_type: str, level: int = 0) -> str:
    """The name under which a stage's jobs are counted, which is the same in every run."""
    return f"{level}/{job_type}"


def level_of(key: str) -> int:
    return int(key.partition("/")[0])
