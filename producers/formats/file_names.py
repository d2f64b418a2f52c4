"""What can be told about a file from its name alone."""

import os
import re
from typing import Final

ARCHIVE_SUFFIXES: Final = (".gz", ".bz2", ".xz", ".zst")
DAG_SUFFIXES: Final = (".nodes.log", ".dagman.log", ".dagman.out")

_ROTATED: Final = re.compile(
    r"(?:\.old|\.\d{1,3}|[.-]\d{8}(?:T\d{6})?)?"
    rf"(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})?$"
)
_OUTPUT: Final = re.compile(r"(?:[./_-]|std)(?:err|out|error|output)(?:[._-]\d+)*(?:\.txt)?$")
# To ask whether a submit file names one of these as its log would cost more than to read the logs.
_SCRIPTS_AND_DATA: Final = (
    ".sub", ".submit", ".dag", ".metrics", ".lock", ".meta", ".in", ".sh", ".py", ".R", ".md",
    ".yml", ".yaml", ".csv", ".tsv", ".png", ".pdf", ".root", ".h5", ".npy", ".tar", ".tar.gz",
)  # fmt: skip


def base_path_of(path: str) -> str:
    """The path under which a log was written, before it was rotated or compressed."""
    if path.endswith(".log"):  # most logs do, and the pattern is slow
        return path
    directory, name = os.path.split(path)
    return os.path.join(directory, _ROTATED.sub("", name, count=1))


def looks_like_log(path: str) -> bool:
    """Such a file is searched further, watched for longer, and reported if it is unreadable."""
    name = path.rpartition("/")[2].lower()
    return "log" in name or ".dagman.out" in name


def looks_like_job_output(path: str) -> bool:
    """Whether it is named like a job's standard output or error, of which a run has very many."""
    return bool(_OUTPUT.search(path, path.rfind("/"))) and not path.endswith(".dagman.out")


def has_other_use(path: str) -> bool:
    """Whether its name shows that no submit description has it as its log."""
    return path.endswith(_SCRIPTS_AND_DATA) or looks_like_job_output(path)
