"""Tells workflows of one name apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from condorwatch.consumers.live_state.snapshot import WorkflowKey
from condorwatch.schema.status import WorkflowStatus


class WorkflowNames:
    """Says where a workflow is, in as few words as set it apart from the others of its name."""

    def __init__(self, workflows: Iterable[WorkflowStatus]) -> None:
        self._by_name: dict[str, list[WorkflowStatus]] = defaultdict(list)
        for each in workflows:
            self._by_name[each.name].append(each)
        self._places: dict[str, dict[WorkflowKey, str]] = {}

    def place(self, workflow: WorkflowStatus) -> str:
        """The end of its directory's path, and more if another workflow has that directory."""
        if workflow.name not in self._places:
            self._places[workflow.name] = _places(self._by_name[workflow.name])
        return self._places[workflow.name].get((workflow.source, workflow.id), workflow.path)

    def full(self, workflow: WorkflowStatus) -> str:
        """Its name, and its place if another has that name."""
        if len(self._by_name[workflow.name]) < 2:
            return workflow.name
        return f"{workflow.name} ({self.place(workflow)})"


def _places(workflows: list[WorkflowStatus]) -> dict[WorkflowKey, str]:
    tails = _shortest_tails({each.path for each in workflows})
    in_directory = Counter(each.path for each in workflows)
    on_source = Counter((each.path, each.source) for each in workflows)
    places = {}
    for each in workflows:
        place = tails[each.path]
        if in_directory[each.path] > on_source[each.path, each.source]:
            place += f" on {each.source}"
        if on_source[each.path, each.source] > 1:
            place += f", cluster {each.cluster}" if each.cluster else f", {each.id}"
        places[each.source, each.id] = place
    return places


def _shortest_tails(paths: set[str]) -> dict[str, str]:
    """Each path's last parts, as few as no other path ends with."""
    found: dict[str, str] = {}
    depth = 0
    while paths:
        depth += 1
        tails = {path: "/".join(path.split("/")[-depth:]) for path in paths}
        counts = Counter(tails.values())
        found |= {path: tail for path, tail in tails.items() if counts[tail] == 1}
        paths = paths - found.keys()
    return found
