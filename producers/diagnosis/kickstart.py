"""Reads Kickstart's invocation records, in XML and in YAML.

The few fields that matter are picked out by their place in Kickstart's fixed layout. Records come
cut short and mixed with a batch system's text, which a parser would refuse; and no entity or alias
is ever expanded.
"""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

MAX_BYTES = 8 << 20  # read from a file's end; records include the program's output
MAX_RECORDS = 10_000  # read from one clustered job, the last ones
MAX_MISSING = 100  # outputs listed from one record
ENOENT = "2"
_CDATA = "<![CDATA["

_START = re.compile(r"\n(?:- invocation:|[ \t]{0,8}<invocation\b)")
_JOB_ID = re.compile(r'(?:\n    condor: |<jobids condor=")(\d{1,12}\.\d{1,12})')
_STATUS = re.compile(
    r"(?:\n      |<)(regular|failure|signalled)[_ ](?:exitcode|error|signal)(?:: |=\")(-?\d{1,9})"
)
# Kickstart's own status ignores these two jobs.
_SIDE_JOB = re.compile(
    r"<(setup|cleanup) (?:(?!</\1>).){0,8192}+|\n  (?:setup|cleanup):(?:\n   [^\n]*+)*+", re.DOTALL
)
_YAML_PROGRAM = re.compile(r"\n      file_name: (.*)")
_YAML_MISSING = re.compile(rf"\n    ([^\s].{{0,1024}}):\n      error: {ENOENT}\n")
_YAML_DATA = re.compile(r"\n      data: \|.*\n((?:        .*+\n?|\n)*+)")
_YAML_NEXT = re.compile(r"\n {0,4}\S")
_XML_PROGRAM = re.compile(r'(?:<file name|executable)="([^"]*+)"')
_XML_MISSING = re.compile(rf'<statcall error="{ENOENT}" id="final"(?: lfn="([^"]*+)")?')
_YAML_PEAK = re.compile(r"\n      maxrss: (\d{1,15})")
_XML_PEAK = re.compile(r'<usage [^>]{0,200}?\bmaxrss="(\d{1,15})"')
_NOT_OUTPUTS = ("executable", "stdin", "stdout", "stderr", "metadata")


class KickstartRecord(NamedTuple):
    """What Kickstart recorded about one run of a program."""

    job: str | None  # HTCondor's id, where Kickstart knew it
    exit_code: int | None
    signal: int | None
    errno: int | None  # why the program could not be started
    text: str

    @property
    def failed(self) -> bool:
        return bool(self.exit_code or self.signal or self.errno is not None)

    @property
    def _is_xml(self) -> bool:
        return not self.text.startswith("-")

    @property
    def program(self) -> str | None:
        pattern = _XML_PROGRAM if self._is_xml else _YAML_PROGRAM
        found = pattern.search(self.text, max(self.text.find("mainjob"), 0))
        return unescape(found[1]) if found else None

    @property
    def peak_kb(self) -> int:
        """The largest resident size of the main job's processes, or 0 if it is not given."""
        pattern = _XML_PEAK if self._is_xml else _YAML_PEAK
        found = pattern.search(self.text, max(self.text.find("mainjob"), 0))
        return int(found[1]) if found else 0

    @property
    def missing_outputs(self) -> list[str]:
        """The files that Kickstart looked for after the program's end, and did not find."""
        if not self._is_xml:
            names = (name.strip('"') for name in _YAML_MISSING.findall(self.text))
            return [name for name in names if name not in _NOT_OUTPUTS][:MAX_MISSING]
        missing = []
        for found, _ in zip(_XML_MISSING.finditer(self.text), range(MAX_MISSING), strict=False):
            file = _XML_PROGRAM.search(self.text, found.end(), found.end() + 4096)
            missing.append(unescape(found[1] or (file[1] if file else "an output")))
        return missing

    def stream(self, name: str) -> str:
        """What Kickstart kept of `stderr` or `stdout`."""
        if self._is_xml:
            section = self.text.partition(f' id="{name}">')[2].partition("</statcall>")[0]
            data = section.partition("<data")[2].partition(">")[2].partition("</data>")[0]
            if data.startswith(_CDATA):
                return data.removeprefix(_CDATA).removesuffix("]]>")
            return unescape(data)
        section = self.text.partition(f"\n    {name}:")[2]
        found = _YAML_DATA.search(_YAML_NEXT.split(section, maxsplit=1)[0])
        return ("\n" + found[1]).replace("\n        ", "\n") if found else ""


def records(text: str) -> Iterator[KickstartRecord]:
    """A clustered job leaves many. One that ends before its status is skipped."""
    if "invocation" not in text:
        return
    text = text.replace("\r\n", "\n")
    starts = [found.start() for found in _START.finditer("\n" + text)][-MAX_RECORDS:]
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        record = text[start:end]
        # A record has a status for its main job, and one for each job that ran before or after it.
        statuses = [(kind, int(value)) for kind, value in _STATUS.findall(record)]
        if len(statuses) > 1:
            counted = _STATUS.findall(_SIDE_JOB.sub("", record))
            statuses = [(kind, int(value)) for kind, value in counted]
        if statuses:
            bad = (status for status in statuses if status != ("regular", 0))
            outcome = dict([next(bad, statuses[0])])
            job = _JOB_ID.search(record)
            values = map(outcome.get, ("regular", "signalled", "failure"))
            yield KickstartRecord(
                job[1] if job else None, next(values), next(values), next(values), record
            )
