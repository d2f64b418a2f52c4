"""One job's description, made from a template that similar jobs share."""

import os
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from msgspec.structs import replace

from condorwatch.caches import drop_older_half, lazy
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.job_files import (
    JobFiles,
    error_paths,
    job_files,
    log_paths,
    output_paths,
    search_error,
)
from condorwatch.producers.submit.macros import Macros
from condorwatch.producers.submit.own_logs import OwnLogs
from condorwatch.producers.submit.path_pattern import PathPattern
from condorwatch.producers.submit.same_work import WorkDigests
from condorwatch.producers.submit.shared_facts import (
    NodeOptions,
    SharedFacts,
    arguments_digest,
    shared_facts,
)
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.schema.transitions import JobFacts

MAX_REMEMBERED = 4096  # results for one template; more are evaluated again

T = TypeVar("T")
Variables = dict[str, str]


class JobGroup(Protocol):
    """The DAG or the log that a job belongs to."""

    varying: set[str] | None  # the variables that differ between its jobs; None if any may

    def describe(self, name: str, /) -> "Description": ...

    def variables(self, name: str) -> Variables: ...

    def guess_output_files(self, name: str, extension: str) -> tuple[str, ...]:
        """Where such a file usually is, for a job whose submit description is lost."""

    def children(self, name: str) -> Iterator["Description"]: ...

    def script(self, name: str, when: str) -> str | None:
        """The name of the job's PRE or POST script."""

    def script_output(self, name: str, when: str) -> JobFiles | None: ...

    def without_templates(self) -> "JobGroup":
        """The same group without its parsed submit files, to save memory."""

    @property
    def log(self) -> str:
        """The event log that has its jobs."""


@lru_cache(256)
def _interned(names: frozenset[str]) -> frozenset[str]:
    """One copy of each set, since every node may have a template of its own."""
    return names


class _Memo(Generic[T]):
    """Caches results by the values of just those variables that their computation read."""

    def __init__(self) -> None:
        self.read: frozenset[str] = frozenset()
        self._results: dict[Hashable, T] = {}

    def key(self, variables: Variables, options: Hashable) -> Hashable:
        return options, *[pair for pair in variables.items() if pair[0] in self.read]

    def get(
        self,
        submit: SubmitFile,
        variables: Variables,
        options: NodeOptions,
        make: Callable[[Macros, NodeOptions], T],
    ) -> T:
        try:
            return self._results[self.key(variables, options)]
        except KeyError:
            macros = submit.macros(variables)
        result = make(macros, options)
        if len(self._results) >= MAX_REMEMBERED or not macros.consulted <= self.read:
            self._results.clear()
            self.read = _interned(self.read | macros.consulted)
        self._results[self.key(variables, options)] = result
        return result


class Template:
    """A submit description, for all the jobs that use it.

    `name` is the file's, without numbering. `is_shared_program` says whether other files of the
    workflow run that program too, so that the name is needed to tell their jobs apart.
    """

    def __init__(
        self,
        submit: SubmitFile,
        name: str,
        *,
        lost: bool = False,
        of_many_nodes: bool = False,
        is_shared_program: Callable[[str], bool] | None = None,
        own_logs: OwnLogs | None = None,
    ) -> None:
        self.submit = submit
        self.own_logs = own_logs
        self.name = name
        self.lost = lost
        self._of_many_nodes = of_many_nodes
        self._is_shared_program = is_shared_program
        self._shared_facts: _Memo[SharedFacts] = _Memo()
        self._alike: dict[NodeOptions, SharedFacts] = {}  # those that depend on no variable
        self._types: _Memo[str] = _Memo()  # apart, since a type may depend on every argument
        self._logs = PathPattern(submit, log_paths)
        # By the first job of each queue statement, for clusters with no variables of their own.
        self.work_digests: dict[int, WorkDigests] = {}

    @lazy
    def errors(self) -> PathPattern:
        return PathPattern(self.submit, error_paths)

    @lazy
    def outputs(self) -> PathPattern:
        return PathPattern(self.submit, output_paths)

    def describe(self, group: JobGroup, name: str, options: NodeOptions) -> "Description":
        shared = self._alike.get(options)
        if shared and not shared.argument_variables:
            return Description(shared.facts, name, group, self, shared)
        variables = group.variables(name)
        if shared is None:
            job_type = self._types.get(self.submit, variables, options, self._type)
            typed = options._replace(category=job_type)
            shared = self._shared_facts.get(self.submit, variables, typed, self._evaluate)
            memos, varying = (self._types, self._shared_facts), group.varying
            if varying is not None and all(memo.read.isdisjoint(varying) for memo in memos):
                drop_older_half(self._alike, MAX_REMEMBERED)
                self._alike[options] = shared
        facts = shared.facts
        if shared.argument_variables:
            values = [variables.get(each, "") for each in shared.argument_variables]
            facts = replace(facts, arguments=arguments_digest(facts.arguments or "", *values))
        return Description(facts, name, group, self, shared)

    def log(self, variables: Variables) -> str | None:
        paths = self._logs.of(variables)
        return paths[0] if paths and paths[0] != os.devnull else None

    def _evaluate(self, macros: Macros, options: NodeOptions) -> SharedFacts:
        return shared_facts(self.submit, macros, options)

    def _type(self, macros: Macros, options: NodeOptions) -> str:
        if chosen := job_types.label(macros) or options.category:
            return chosen
        if self._of_many_nodes and (whole := job_types.data_set_program(macros)):
            return whole
        program = job_types.program(macros)
        if self.name and program.lower() != self.name.lower() == job_types.stem(program).lower():
            program = self.name  # a script for each node, numbered as the node is
        named = job_types.says_something(self.name)
        if job_types.says_something(program):
            is_shared = self._is_shared_program and self._is_shared_program(program)
            return f"{program}/{self.name}" if is_shared and self.name != program else program
        if named and not self.lost:
            return self.name
        return macros.raw(job_types.STEM) or program or self.name or "job"


class Description:
    """A node's or a job's description. All but the facts is worked out on demand."""

    __slots__ = ("_template", "facts", "group", "name", "shared")

    def __init__(
        self, facts: JobFacts, name: str, group: JobGroup, template: Template, shared: SharedFacts
    ) -> None:
        self.facts = facts
        self.name = name
        self.group = group
        self._template = template
        self.shared = shared

    @property
    def checked(self) -> bool:
        """Whether its files could show that it failed although it exited with 0."""
        return self.shared.checked

    @property
    def success_code(self) -> int:
        """The exit code that its submit description calls a success."""
        return self.shared.success_code

    @property
    def dag_file(self) -> Path | None:
        """The DAG that it runs, if it is a DAGMan job."""
        return self.shared.dag_file

    @property
    def log(self) -> str | None:
        """The job's own event log."""
        return self._template.log(self.group.variables(self.name))

    def files(self, job: str | None = None, retry: int | None = None) -> JobFiles:
        submit = self._template.submit
        if self._template.lost:
            return JobFiles(submit.readers, self._guess(job, "err"), self._guess(job, "out"))
        template, variables = self._template, self._variables(job, retry)
        macros = submit.macros(variables)
        error, output = template.errors.of(variables), template.outputs.of(variables)
        files = job_files(submit, macros, error, output)
        if job and not files.error:
            files = files._replace(error=search_error(submit, macros))
        return files if self.shared.wants_record else files._replace(wrapped=False, computes=False)

    def stream_files(self, job: str | None = None, retry: int | None = None) -> JobFiles:
        """Only its standard error and output, which are quicker to work out than all of `files`."""
        template = self._template
        if template.lost:
            return self.files(job, retry)
        variables = self._variables(job, retry)
        error, output = template.errors.of(variables), template.outputs.of(variables)
        return JobFiles(template.submit.readers, error, output)

    def streams(self, job: str | None, retry: int | None) -> tuple[str, ...]:
        """The paths of its standard error and output, without the rest of `files`."""
        template, variables = self._template, self._variables(job, retry)
        if not template.lost and (error := template.errors.of(variables)):
            return error + template.outputs.of(variables)
        files = self.files(job, retry)
        return files.error + files.output

    def _guess(self, job: str | None, extension: str) -> tuple[str, ...]:
        usual, logs = self.group.guess_output_files(self.name, extension), self._template.own_logs
        return logs.beside(job, extension) + usual if job and logs else usual

    def _variables(self, job: str | None, retry: int | None) -> Variables:
        variables = self.group.variables(self.name) | job_variables(job)
        if retry is not None:
            variables["retry"] = str(retry)
        return variables

    def script_output(self, when: str) -> JobFiles | None:
        """Where SCRIPT DEBUG keeps what its PRE or POST script prints."""
        return self.group.script_output(self.name, when)

    def evaluated(self, job: str | None) -> "Description":
        """This description with its paths worked out for one job, which takes less memory."""
        if self._template.lost and self._template.own_logs is None:
            return self  # a directory's logs share one empty template, and guessed paths are many
        files = self.files(job, 0)
        if files != self.files(job, 1):  # they depend on $(RETRY), which is not known yet
            return self
        return _EvaluatedDescription(self, files)


class _EvaluatedDescription(Description):
    """Keeps a job's paths in place of the template that gave them."""

    __slots__ = ("_files", "_log")

    def __init__(self, whole: Description, files: JobFiles) -> None:
        self.facts, self.name, self.shared = whole.facts, whole.name, whole.shared
        self._files, self._log = files, whole.log
        self.group = whole.group.without_templates()

    @property
    def log(self) -> str | None:
        return self._log

    def files(self, job: str | None = None, retry: int | None = None) -> JobFiles:
        return self._files

    stream_files = files

    def streams(self, job: str | None, retry: int | None) -> tuple[str, ...]:
        return self._files.error + self._files.output

    def evaluated(self, job: str | None) -> Description:
        return self


def job_variables(job: str | None) -> Variables:
    cluster, _, proc = (job or "")[:40].partition(".")
    return {"cluster": cluster, "process": proc} if proc.isascii() and proc.isdigit() else {}
