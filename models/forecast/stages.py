"""The work that a run has to do, from its declared shape and the jobs that have been seen."""

from collections.abc import Mapping
from math import ceil

from msgspec.structs import replace

from condorwatch.models.forecast.progress import Progress
from condorwatch.schema.shape import Shape, Stage, level_of


def stages_of_dag(shape: Shape, progress: Progress, nodes_left: int | None = None) -> list[Stage]:
    """The declared stages and then any others, each with at least the jobs that have been seen."""
    declared = {stage.key for stage in shape.stages}
    others = [stage for stage in stages_of_clusters(progress, {}) if stage.key not in declared]
    stages = []
    for stage in shape.stages:
        seen = progress.stages.get(stage.key)
        if seen and seen.jobs > stage.jobs:
            stages.append(replace(stage, jobs=seen.jobs))
        elif (
            stage.jobs
            and not seen
            and (other := next((s for s in others if s.level == stage.level), None))
        ):
            # Its submit file was written after the DAG was read, so its type was only a guess.
            others.remove(other)
            stages.append(replace(stage, type=other.type, jobs=max(stage.jobs, other.jobs)))
        else:
            stages.append(stage)
    if nodes_left is not None:
        _drop_done_nodes(stages, progress, nodes_left)
    return _without_empty(stages) + others


def stages_of_clusters(progress: Progress, to_come: Mapping[str, int]) -> list[Stage]:
    """The jobs that have been seen, and those that are yet to be materialized, by stage key."""
    stages = []
    for key, seen in progress.stages.items():
        more = to_come.get(key, 0)
        # A factory keeps about as many jobs in the queue as its throttle allows.
        limit = max(seen.idle + seen.running, progress.peak) if more else 0
        if seen.jobs + more:
            stages.append(Stage(seen.type, level_of(key), seen.jobs + more, limit=limit))
    return stages


def _drop_done_nodes(stages: list[Stage], progress: Progress, nodes_left: int) -> None:
    """Nodes can be done without a job in this run, as after a rescue. The early ones come first."""
    seen = [progress.stages.get(stage.key) for stage in stages]
    excess = -nodes_left
    for stage, own in zip(stages, seen, strict=True):
        excess += ceil((stage.jobs - (own.done if own else 0)) / (stage.node_size or 1))
    for at, (stage, own) in enumerate(zip(stages, seen, strict=True)):
        if excess <= 0:
            return
        nodes = min(excess, (stage.jobs - (own.jobs if own else 0)) // (stage.node_size or 1))
        if nodes > 0:
            jobs = stage.jobs - nodes * (stage.node_size or 1)
            stages[at] = replace(stage, jobs=jobs, chain=ceil(stage.chain * jobs / stage.jobs))
            excess -= nodes


def _without_empty(stages: list[Stage]) -> list[Stage]:
    """The children of a stage that has no jobs wait for its parents instead."""
    if all(stage.jobs for stage in stages):
        return stages
    kept: list[Stage] = []
    stand_ins: list[tuple[int, ...]] = []  # for each stage, the new positions that replace it
    for stage in stages:
        parents = tuple(sorted({new for parent in stage.parents for new in stand_ins[parent]}))
        stand_ins.append((len(kept),) if stage.jobs else parents)
        if stage.jobs:
            kept.append(replace(stage, parents=parents))
    return kept
