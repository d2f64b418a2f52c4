"""Summarizes a DAG as stages, for the forecast of its finish."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Final, NamedTuple

from condorwatch.producers.submit.dag_file import DagFile
from condorwatch.producers.submit.dag_levels import Dependency, dependencies, depths_of
from condorwatch.schema.shape import MOST_STAGES, Shape, Stage

MOST_LEVELS: Final = 32  # deeper DAGs have neighbouring depths merged, to keep the summary small
SAMPLES: Final = 4  # of nodes that look alike; if these do the same work, the rest are not read
MOST_READ: Final = 5000  # nodes; this bounds the submit files that are read ahead of their jobs
MOST_JOBS: Final = 10**9  # in a stage or a throttle, which keeps the record valid


class Work(NamedTuple):
    """What one node submits."""

    type: str
    jobs: int


NO_WORK: Final = Work("", 0)


class Summary(NamedTuple):
    """A DAG's shape, if it has one that is small enough, and the levels above 0 by node."""

    shape: Shape | None
    levels: dict[str, int]


def summarize(
    file: DagFile, look_of: Callable[[str], Hashable], work_of: Callable[[str], Work], limit: int
) -> Summary:
    """Nodes with an equal `look_of` probably do the same work. `limit` is DAGMan's -maxjobs."""
    lines = dependencies(file)
    if (depths := depths_of(lines)) is None:
        return Summary(None, {})
    step = max(depths.values(), default=0) // MOST_LEVELS + 1
    alike = defaultdict(list)
    for name, node in file.nodes.items():
        alike[depths.get(name, 0) // step, node.has_work and look_of(name)].append(name)
    members: dict[tuple[int, str], list[str]] = defaultdict(list)
    jobs: dict[tuple[int, str], int] = defaultdict(int)
    read = 0
    for (level, look), names in alike.items():
        for work, some in _by_work(names, work_of) if look else [(NO_WORK, names)]:
            members[level, work.type] += some
            jobs[level, work.type] += work.jobs * len(some)
            if (read := read + 1) > MOST_READ or len(members) > MOST_STAGES:
                return Summary(None, {})
    own_depths = {key: {depths.get(name, 0) for name in names} for key, names in members.items()}
    order = sorted(members, key=lambda key: (min(own_depths[key]), key))
    stages = []
    for key, parents in zip(order, _parents([members[key] for key in order], lines), strict=True):
        (level, job_type), names = key, members[key]
        count = min(jobs[key], MOST_JOBS)
        size = max(1, count // len(names))
        throttle = file.throttles.get(file.setting(file.categories, names[0]) or "", 0)
        chain, throttle = len(own_depths[key]), min(throttle * size, MOST_JOBS)
        stages.append(Stage(job_type, level, count, parents, chain, throttle, size))
    levels = depths if step == 1 else {name: depth // step for name, depth in depths.items()}
    return Summary(Shape(tuple(stages), limit), levels)


def _by_work(names: list[str], work_of: Callable[[str], Work]) -> Iterator[tuple[Work, list[str]]]:
    samples = {names[(len(names) - 1) * n // (SAMPLES - 1)]: None for n in range(SAMPLES)}
    first, *others = map(work_of, samples)
    if all(other == first for other in others) or len(names) > MOST_READ:
        yield first, names
    else:
        yield from ((work_of(name), [name]) for name in names)


def _parents(stages: list[list[str]], lines: list[Dependency]) -> list[tuple[int, ...]]:
    """For each stage, the positions of the earlier ones that some of its nodes wait for."""
    found: list[set[int]] = [set() for _ in stages]
    positions = {name: at for at, names in enumerate(stages) for name in names} if lines else {}
    for parents, children in lines:
        awaited = {positions[name] for name in parents if name in positions}
        for at in {positions[name] for name in children if name in positions}:
            found[at] |= awaited
    return [tuple(sorted(n for n in awaited if n < at)) for at, awaited in enumerate(found)]
