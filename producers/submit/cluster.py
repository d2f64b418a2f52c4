"""Jobs outside a DAG: those of one event log, or the one that a job ad describes."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.description import (
    COMMANDS_READ,
    Description,
    NodeOptions,
    Template,
    Variables,
    job_variables,
)
from condorwatch.producers.submit.run_folder import RunFolder
from condorwatch.producers.submit.submit_file import SubmitFile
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
    "batchruntime": "batch_runtime",
}
# All that `describe_ad` reads, for queries that ask only for some. Case does not matter.
AD_ATTRIBUTES = (
    *_COMMANDS,
    *("clusterid", "procid", "jobuniverse", "jobsubmitfile", "dagnodename", "jobbatchname"),
    *(name[1:] for name in COMMANDS_READ if name.startswith("+")),
)
_GRID_UNIVERSE = 9
_NO_TEMPLATE = Template(SubmitFile([], RunFolder("/", None), "", ()), "", lost=True)


class Cluster:
    """The `JobGroup` of jobs that have no DAG. A job's name in it is its id."""

    def __init__(self, log: str, stem: str, template: Template) -> None:
        self.log = log
        self.template = template
        self._stem = stem
        self.varying = None if template.submit.itemised else {"cluster", "process"}

    def describe(self, job: str) -> Description:
        first = 0 if self.varying else self.template.submit.item(job_variables(job))[0].first
        return self.template.describe(self, job, NodeOptions(variant=(self._stem, first)))

    def variables(self, name: str) -> Variables:
        variables = job_variables(name)
        if not self.varying:
            variables |= self.template.submit.item(variables)[1]
        variables[job_types.STEM] = self._stem
        return variables

    def guess_output_files(self, name: str, extension: str) -> tuple[str, ...]:
        folder, base = os.path.split(os.path.splitext(self.log)[0])
        joined = name.replace(".", "_")
        stems = (f"{base}.{name}", f"{base}_{joined}", name, joined, base)
        return (
            *(f"{folder}/{stem}.{extension}" for stem in stems),
            f"{folder}/{base}.std{extension}",
            f"{os.path.dirname(folder)}/{extension}/{base}.{extension}",
        )

    def children(self, name: str) -> Iterator[Description]:
        return iter(())

    def script(self, name: str, when: str) -> str | None:
        return None

    def without_templates(self) -> "Cluster":
        return Cluster(self.log, self._stem, _NO_TEMPLATE)


def describe_ad(ad: Mapping[str, Any], run_folder: RunFolder) -> Description:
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
    return Cluster(os.path.join(run_folder.folder, ""), stem, template).describe(job)


def _text(value: object) -> str:
    text = as_path(str(value)).replace("$", "$(DOLLAR)")
    return text[6:-2] if text.startswith("/Expr(") else text
