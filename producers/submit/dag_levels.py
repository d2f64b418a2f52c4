"""The order of a DAG's nodes. It takes time by the words of PARENT lines, not by their pairs."""

from collections import defaultdict
from collections.abc import Iterator

from condorwatch.producers.submit.dag_file import DagFile

Dependency = tuple[list[str], list[str]]  # each child waits for all of the parents


def parent_lines(file: DagFile) -> Iterator[Dependency]:
    """The names on each PARENT line, which may be those of splices."""
    for prefix, line in file.edges:
        words = line.split()[1:]
        if "CHILD" in words:
            split = words.index("CHILD")
        else:
            split = next((n for n, word in enumerate(words) if word.upper() == "CHILD"), len(words))
        if prefix:
            words = [prefix + word for word in words]
        yield words[:split], words[split + 1 :]


def dependencies(file: DagFile) -> list[Dependency]:
    """A splice stands for all of its nodes, and a FINAL node waits for every other one."""
    found = list(parent_lines(file))
    if file.has_splices:
        spliced = defaultdict(list)
        for name in file.nodes:
            splice = name
            while splice := splice.rpartition("+")[0]:
                spliced[splice].append(name)

        def nodes_of(names: list[str]) -> list[str]:
            return [node for name in names for node in spliced.get(name, (name,))]

        found = [(nodes_of(parents), nodes_of(children)) for parents, children in found]
    if finals := [name for name, node in file.nodes.items() if node.command == "FINAL"]:
        found.append(([name for name in file.nodes if name != finals[0]], finals[:1]))
    return [each for each in found if each[0]]


def depths_of(lines: list[Dependency]) -> dict[str, int] | None:
    """How many nodes come before each child on its longest path. None if there is a cycle."""
    lines_of: dict[str, list[int]] = defaultdict(list)  # by parent
    open_lines: dict[str, int] = defaultdict(int)  # by child
    for number, (parents, children) in enumerate(lines):
        for parent in parents:
            lines_of[parent].append(number)
        for child in children:
            open_lines[child] += 1
    open_parents = [len(parents) for parents, _ in lines]
    depths: dict[str, int] = {}
    ready, depth = [name for name in lines_of if name not in open_lines], 0
    while ready:
        finished, ready, depth = ready, [], depth + 1
        for number in (number for name in finished for number in lines_of.get(name, ())):
            open_parents[number] -= 1
            for child in () if open_parents[number] else lines[number][1]:
                open_lines[child] -= 1
                if not open_lines[child]:
                    depths[child] = depth
                    ready.append(child)
    return depths if len(depths) == len(open_lines) else None
