"""Jobs outside a DAG: those of one event log, or the one that a job ad describes."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from math import inf
from typing import Any, Self

from msgspec.structs import replace

from condorwatch.producers.masking import name_excerpt
from condorwatch.producers.submit import job_types, log_names
from condorwatch.producers.submit.description import Description, Template, Variables, job_variables
from condorwatch.producers.submit.front_ends import ToolJob
from condorwatch.producers.submit.likely_streams import likely_streams
from condorwatch.producers.submit.run_folder import RunFolder
from condorwatch.producers.submit.same_work import WorkDigests
from condorwatch.producers.submit.shared_facts import COMMANDS_READ, NodeOptions
from condorwatch.producers.submit.submission import Submission
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.producers.submit.submit_folder import PlainSubmitFile, SubmitFolder
from condorwatch.schema.ids import stable_id
from condorwatch.text import as_path

# The submit command that sets each attribute. The others become `+Attribute`.
_COMMANDS = {
    "cmd": "executable",
    "args": "args",
    "arguments": "arguments",
    "err": "error",
    "out": "output",
    "userlog": "log",
    "iwd": "initialdir",
    "requirements": "requirements",
    "transferinput": "transfer_input_files",
    "transferoutput": "transfer_output_files",
    "transferoutputremaps": "transfer_output_remaps",
    "shouldtransferfiles": "should_transfer_files",
    "outputdestination": "output_destination",
    "in": "input",
    "batchruntime": "batch_runtime",
}
# All that `describe_ad` reads, for queries that ask only for some. Case does not matter.
AD_ATTRIBUTES = (
    *_COMMANDS,
    *("clusterid", "procid", "jobuniverse", "jobsubmitfile", "dagnodename", "jobbatchname"),
    *(name[1:] for name in COMMANDS_READ if name.startswith("+")),
)
_GRID_UNIVERSE = 9
_JOB_NUMBERS = {"cluster", "process"}
_TIMESTAMP_GRAIN_S = 2  # an event is dated in whole seconds, and a file is not
_NO_TEMPLATE = Template(SubmitFile([], RunFolder("/", None), "", ()), "", lost=True)


class Cluster:
    """The `JobGroup` of jobs that have no DAG. A job's name in it is its id."""

    def __init__(
        self,
        log: str,
        template: Template,
        submission: Submission,
        *,
        variables: Variables | None = None,
        tool: Callable[[str], ToolJob | None] | None = None,
        work: str = "",
        file: PlainSubmitFile | None = None,
    ) -> None:
        """`variables` were given on the command line, and `work` names what its jobs do.

        `file` is where the template came from. `tool` finds a job in a workflow tool's layout.
        """
        self.log = log
        self.template = template
        self.submission = submission
        self._variables = variables or {}
        self._tool = tool
        self._work = work
        self._edited = file.edited if file else 0
        self._twin = file.twin if file else None
        self._itemised = template.submit.itemised
        self.varying = None if self._itemised or variables else _JOB_NUMBERS
        self._digests = template.work_digests if self.varying else {}

    @classmethod
    def of_file(
        cls, log: str, file: PlainSubmitFile, submission: Submission, given: Variables | None = None
    ) -> Self:
        work = log if file.pattern and file.pattern.is_named_by_item else ""
        return cls(log, file.template, submission, variables=given, work=work, file=file)

    @classmethod
    def lost(
        cls, log: str, home: SubmitFolder, submission: Submission, per_job: bool = False
    ) -> Self:
        """Without a submit file, a log for each job is the only sign of what the job does."""
        per_job = per_job or home.has_log_for_each_job(log)
        word = "" if home.has_many_unlike_logs else submission.family[1]
        submission = submission._replace(type=submission.type or job_types.of_log_word(word))
        return cls(log, home.lost, submission, work=log if per_job else "")

    def describe(self, job: str, submitted: float = inf) -> Description:
        template, variables = self.template, self.variables(job)
        first = template.submit.item(variables)[0].first if self._itemised else 0
        options = NodeOptions(variant=(variables[job_types.STEM], first))
        found = (self._twin or template).describe(self, job, options)
        tool = self._tool(job) if self._tool else None
        named, submission = (tool.work, tool.submission) if tool else (self._work, self.submission)
        work = stable_id(named) if named else self._work_digests(first, variables).of(variables)
        arguments = work if self._twin and found.facts.arguments else found.facts.arguments
        if work and not named and submitted + _TIMESTAMP_GRAIN_S < self._edited:
            work = "-" + work  # the edit may have changed the arguments
        job_type = submission.type and name_excerpt(submission.type)[: job_types.MAX_TYPE]
        facts = replace(
            found.facts, type=job_type or found.facts.type, arguments=arguments, work=work
        )
        return Description(facts, job, self, template, found.shared)

    def _work_digests(self, first: int, variables: Variables) -> WorkDigests:
        if (digests := self._digests.get(first)) is None:
            table = self.template.submit.item(variables)[0].table
            digests = self._digests[first] = WorkDigests(table, variables)
        return digests

    def variables(self, name: str) -> Variables:
        variables = self._variables | job_variables(name)
        if self._itemised:
            variables |= self.template.submit.item(variables)[1]
        variables[job_types.STEM] = self.submission.family[1]
        return variables

    def guess_output_files(self, name: str, extension: str) -> tuple[str, ...]:
        if self._tool and (tool := self._tool(name)):
            return (tool.error if extension == "err" else tool.output,)
        return likely_streams(self.log, name, extension)

    def children(self, name: str) -> Iterator[Description]:
        return iter(())

    def script(self, name: str, when: str) -> str | None:
        return None

    def script_output(self, name: str, when: str) -> None:
        return None

    def without_templates(self) -> "Cluster":
        return Cluster(self.log, _NO_TEMPLATE, self.submission, tool=self._tool)


def describe_ad(
    ad: Mapping[str, Any], run_folder: RunFolder, job_type: str = "", work: str = ""
) -> Description:
    """Reads an ad as the submit description that would have made it."""
    values = {name.lower(): value for name, value in ad.items() if value is not None}
    lines = [f"{_COMMANDS.get(name, '+' + name)} = {_text(v)}" for name, v in values.items()]
    if values.get("jobuniverse") == _GRID_UNIVERSE:
        lines.append("universe = grid")
    submit_file = os.path.basename(str(values.get("jobsubmitfile", "")))
    name = job_types.stem(os.path.splitext(submit_file)[0])
    template = Template(SubmitFile(lines, run_folder, "", (run_folder.uid,)), name)
    stem = job_types.stem(str(values.get("dagnodename") or values.get("jobbatchname") or ""))
    job = f"{values.get('clusterid')}.{values.get('procid')}"
    if not stem:
        stem = log_names.first_word(log_names.without_extension(str(values.get("userlog", ""))))
    job_type = job_type or _numbered_program(values)
    submission = Submission((run_folder.folder, stem), run_folder.folder, type=job_type)
    log = os.path.join(run_folder.folder, "")
    return Cluster(log, template, submission, work=work).describe(job)


def _numbered_program(values: Mapping[str, Any]) -> str:
    """The stem of an executable that has its job's number, as its standard error does."""
    program, error = (log_names.without_extension(str(values.get(n, ""))) for n in ("cmd", "err"))
    number = re.search(r"\d+$", program[-20:])
    is_own = number and number[0] in re.findall(r"\d+", error) and not values.get("dagnodename")
    is_own = is_own and not any(label[1:] in values for label in job_types.LABELS)
    return job_types.stem(program) if is_own and job_types.says_something(program) else ""


def _text(value: object) -> str:
    text = as_path(str(value)).replace("$", "$(DOLLAR)")
    return text[6:-2] if text.startswith("/Expr(") else text
