"""A DAG, and the description of each of its nodes."""

import os
import re
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from condorwatch.caches import drop_older_half, lazy
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.dag_file import DagFile, Node, Retry
from condorwatch.producers.submit.dag_levels import parent_lines
from condorwatch.producers.submit.dag_shape import Work, summarize
from condorwatch.producers.submit.dagman_options import read_submission
from condorwatch.producers.submit.description import Description, Template, Variables
from condorwatch.producers.submit.job_files import JobFiles
from condorwatch.producers.submit.macros import APPENDED, canonical
from condorwatch.producers.submit.own_logs import OwnLogs
from condorwatch.producers.submit.run_folder import RunFolder, read_lines
from condorwatch.producers.submit.shared_facts import NodeOptions
from condorwatch.producers.submit.submit_file import MAX_SUBMIT_FILE, SubmitFile
from condorwatch.schema.shape import Shape
from condorwatch.text import as_path, as_text

MAX_TEMPLATES = 512  # bounds memory where each node has its own submit file
MAX_COMPARED_FILES = 100  # submit files read to see whether they run the same program
# A PRE script may write a submit file, and a user may fix one between attempts.
TEMPLATE_KEPT_S = 10
LOST_TEMPLATE_KEPT_S = 1

_UNLISTED = Node("JOB", "", "", False)
# A value may be in double quotes, in single quotes or bare.
_VARIABLE = re.compile(
    r"""([^\s="]++)\s*+(?:(=)\s*+(?:"((?:[^"\\]++|\\.)*+)"?|'((?:[^'\\]++|\\.)*+)'?|(\S*+)))?"""
)
_ESCAPE = re.compile(r"""\\(["'\\])""")
_NO_RETRY = Retry()
_PEGASUS_SUBDAGS = ("pegasus-plan_", "subdax_", "subdag_")


class Dag:
    """The `JobGroup` of a DAG's nodes. Without the DAG file, it works from their names alone."""

    def __init__(self, dag_file: Path, uid: int | None) -> None:
        self._run_folder = RunFolder(str(dag_file.parent), uid)
        self._path = os.path.join(self._run_folder.folder, dag_file.name)
        self.command = read_submission(self._path, self._run_folder)
        self._file = DagFile(self.command.dag_files, self._run_folder, self.command.start)
        if self.command.start is None and (start := self._guess_start()):
            self.command = read_submission(self._path, self._run_folder, start)
        self._own_logs = OwnLogs(self._run_folder)
        self._uses = Counter(self._file.nodes.values())
        self._templates: dict[Node, tuple[float, Template]] = {}
        self._levels: dict[str, int] = {}  # known once `shape` has been asked for
        self.varying = None if self._file.vars else {"job", job_types.STEM}
        self.problems = self._file.problems
        due = (n for node, n in self._uses.items() if not node.done and not node.is_service)
        self.nodes = sum(due) if self._file.complete and self._uses else None
        self.log = self._path + ".nodes.log"

    def _guess_start(self) -> str:
        nodes = (node for node in self._file.nodes.values() if node.file not in self._file.inline)
        node = next(nodes, None)
        return self._file.start(os.path.join(node.folder, node.file)) if node else ""

    def __contains__(self, node: str) -> bool:
        return as_path(node) in self._file.nodes

    def __iter__(self) -> Iterator[str]:
        return map(as_text, self._file.nodes)

    @lazy
    def subdags(self) -> dict[str, Path]:
        """The DAG file of each node that runs one."""
        runs_dag = {
            node
            for node in self._uses
            if node.command == "SUBDAG"
            or node.file.endswith(".condor.sub")
            or node.file.rpartition("/")[2].startswith(_PEGASUS_SUBDAGS)
        }
        names = [name for name, node in self._file.nodes.items() if node in runs_dag]
        return {name: file for name in names if (file := self._describe(name).dag_file)}

    @lazy
    def shape(self) -> Shape | None:
        """Ask for it before describing nodes, whose facts then have their level in it."""
        if self.nodes is None:
            return None
        known = set(self._templates)
        shape, self._levels = summarize(self._file, self._look, self._work, self.command.max_jobs)
        # These were read early, and a PRE script may be about to change them.
        expires = time.monotonic() + LOST_TEMPLATE_KEPT_S
        for node in self._templates.keys() - known:
            self._templates[node] = expires, self._templates[node][1]
        return shape

    def _look(self, name: str) -> Hashable:
        file = self._file
        node = file.nodes[name]
        submit = node if self._uses[node] > 1 else self._name(node)
        return submit, job_types.stem(name), file.setting(file.categories, name)

    def _work(self, name: str) -> Work:
        job_type = self._describe(name).facts.type
        submit = self._template(self._file.nodes[name]).submit
        return Work(job_type, (submit.queues and submit.count(self.variables(name))) or 1)

    def describe(self, node: str) -> Description:
        """`node` is its name as the logs' readers give it."""
        return self._describe(as_path(node))

    def _describe(self, node: str) -> Description:
        file = self._file
        definition = file.nodes.get(node, _UNLISTED)
        retry = file.setting(file.retries, node) or _NO_RETRY
        post = file.setting(file.scripts["POST"], node)
        options = NodeOptions(
            retry.times,
            post is not None,
            file.setting(file.categories, node) or "",
            definition.is_service,
            retry.unless_exit,
            file.setting(file.tolerances, node),
            file.setting(file.success_aborts, node),
            post is None or post.wants_record,
            level=self._levels.get(node, 0),
        )
        return self._template(definition).describe(self, node, options)

    def _template(self, definition: Node) -> Template:
        expires, template = self._templates.get(definition) or self._load(definition)
        if expires < time.monotonic():
            _, template = self._load(definition)
        return template

    def variables(self, name: str) -> Variables:
        variables = {"job": name, job_types.STEM: job_types.stem(name)}
        if texts := self._file.vars:
            if text := texts.get(self._file.default_key(name) or ""):
                _add_variables(text, variables)
            _add_variables(texts.get(name, ""), variables)
        return variables

    def guess_output_files(self, name: str, extension: str) -> tuple[str, ...]:
        node = self._file.nodes.get(name, _UNLISTED)
        find, file = self._run_folder.find, f"{name}.{extension}"
        return tuple([find(folder + file) for folder in _output_folders(node.folder, node.file)])

    def children(self, name: str) -> Iterator[Description]:
        for children in self._children.get(name, ()):
            yield from map(self._describe, children)

    def script(self, name: str, when: str) -> str | None:
        script = self._file.setting(self._file.scripts[when], name)
        return script.program if script else None

    def script_output(self, name: str, when: str) -> JobFiles | None:
        """The file in which SCRIPT DEBUG keeps what the node's PRE or POST script prints."""
        script = self._file.setting(self._file.scripts[when], name)
        if not (script and script.debug_file):
            return None
        file = os.path.join(self._file.nodes.get(name, _UNLISTED).folder, script.debug_file)
        path = self._run_folder.find(self._file.start(file), file)
        return JobFiles(self._file.readers, (path,), ())

    def without_templates(self) -> "Dag":
        self._templates.clear()  # the tables stay: DAGMan too reads the DAG file only once
        return self

    @lazy
    def _children(self) -> dict[str, list[list[str]]]:
        found: dict[str, list[list[str]]] = {}
        for parents, children in parent_lines(self._file):
            for parent in parents:
                found.setdefault(parent, []).append(children)
        return found

    def _load(self, node: Node) -> tuple[float, Template]:
        submit, lost = self._submit(node)
        template = Template(
            submit,
            self._name(node),
            lost=lost,
            of_many_nodes=self._uses[node] > 1,
            is_shared_program=self._is_shared,
            own_logs=self._own_logs,
        )
        drop_older_half(self._templates, MAX_TEMPLATES)
        expires = time.monotonic() + (LOST_TEMPLATE_KEPT_S if lost else TEMPLATE_KEPT_S)
        self._templates[node] = expires, template
        return expires, template

    def _submit(self, node: Node) -> tuple[SubmitFile, bool]:
        """The node's description, and whether it is an empty one because the real one is lost."""
        lines, readers = self._file.inline.get(node.file), self._file.readers
        folder = node.folder
        if lines is None and node.file:
            folder = os.path.join(self._file.start(os.path.join(folder, node.file)), folder)
            if node.command == "SUBDAG":
                lines = ["executable = condor_dagman", f"+dag_file = {node.file}"]
            else:
                try:
                    path = self._run_folder.find(folder, node.file)
                    lines, readers = read_lines(path, readers, MAX_SUBMIT_FILE)
                except OSError as error:
                    self._file.refused(error)
        return SubmitFile(lines or [], self._run_folder, folder, readers, node.file), lines is None

    def _name(self, node: Node) -> str:
        """The submit file's name, without its numbers if no other node uses that file."""
        name = os.path.splitext(os.path.basename(node.file))[0]
        return name if self._uses[node] > 1 else job_types.stem(name)

    def _is_shared(self, program: str) -> bool:
        return self._programs[program] > 1

    @lazy
    def _programs(self) -> Counter[str]:
        """How many differently named submit files run each program."""
        examples = {self._name(node): node for node in islice(self._uses, 100 * MAX_COMPARED_FILES)}
        if not 1 < len(examples) <= MAX_COMPARED_FILES:
            return Counter()
        submits = (self._submit(node)[0] for node in examples.values())
        return Counter(job_types.program(submit.macros({})) for submit in submits)


@lru_cache(256)
def _output_folders(folder: str, submit_file: str) -> tuple[str, ...]:
    """The usual places of a node's output files, each ready to have a name added."""
    beside = os.path.join(folder, os.path.dirname(submit_file), "")
    return tuple(dict.fromkeys((beside, "", "logs/")))


def _add_variables(text: str, variables: Variables) -> None:
    appended = False
    for name, equals, double, single, bare in _VARIABLE.findall(text):
        name, value = canonical(name), double or single or bare
        if not equals and name in ("append", "prepend"):
            appended = name == "append"
        elif name not in ("process", "cluster"):
            variables[name] = _ESCAPE.sub(r"\1", value) if "\\" in value else value
            if appended:
                variables[APPENDED + name] = ""
