"""What the path of a job's log says of the work that the job is part of."""

import os
import re
from functools import lru_cache
from typing import Final

_LOG_DIRECTORY: Final = re.compile(
    r"(?:.*[._-]|condor|job)?logs?(?:[._-]?(?:dir|files?))?|\.?(?:ht)?condor(?:_out(?:put)?)?",
    re.IGNORECASE,
)
# The directory of one job or one submission: a number other than a year, a counter, a hash, a
# timestamp or a temporary name. `hw3` and `2023` are more often different work.
_NUMBERED: Final = re.compile(
    r"(?!(?:19|20)\d\d$)\d[\d_.T:-]*|(?=.*\d)[0-9a-f-]{16,}|tmp\w{8}"
    r"|(?:job|run|task|chunk|part|batch|sample|seed|shard|proc|process|cluster|sim|rep|trial|dir)"
    r"[._-]?\d[\d_.-]*",
    re.IGNORECASE,
)
_LEAST_DEPTH: Final = 3  # /tmp and /home/alice hold unrelated work
_LETTERS: Final = re.compile(r"[^\W\d_]+")
_WITHOUT_DIGITS: Final = str.maketrans("", "", "0123456789")
_HASH: Final = re.compile(r"(?=[a-f-]*\d)[0-9a-f-]{8,}(?![^\W_])")
_WORD: Final = re.compile(r"[^\W_]+")


def without_extension(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def extension(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix if dot else ""


def series_of(path: str) -> str:
    """The same text for the files of one directory whose names differ only in their numbers."""
    directory, _, name = path.rpartition("/")
    return f"{directory}/{name.translate(_WITHOUT_DIGITS)}"


def words(name: str) -> list[str]:
    return _WORD.findall(name)


def first_word(name: str) -> str:
    """What a family of logs has in common: `fit` for `fit_muon`, `fit12` and `3141.fit`."""
    leading_hash = _HASH.match(name)
    found = _LETTERS.search(name, leading_hash.end() if leading_hash else 0)
    return found[0] if found else ""


@lru_cache(16)  # many questions about one log come together
def first_word_of_log(log: str) -> str:
    return first_word(without_extension(log))


@lru_cache(256)
def is_log_directory(directory: str) -> bool:
    return bool(_LOG_DIRECTORY.fullmatch(os.path.basename(directory)))


def is_numbered(name: str) -> bool:
    return bool(_NUMBERED.fullmatch(name))


@lru_cache(1024)
def submit_directory(directory: str) -> str:
    """The likely one, for a log in `directory`: above those that are for logs or for one job."""
    while directory.count("/") >= _LEAST_DEPTH:
        above, name = os.path.split(directory)
        if not (is_numbered(name) or is_log_directory(directory) or _is_logs(above)):
            break
        directory = above
    return directory


@lru_cache(1024)
def family_directory(directory: str) -> str:
    """The same text for the directories of all jobs of one piece of work."""
    top = submit_directory(directory)
    below = directory.removeprefix(top).split("/")
    kept = [name for name in below if name and not is_numbered(name) and not _is_logs(name)]
    return os.path.join(os.path.realpath(top), *kept)


def _is_logs(directory: str) -> bool:
    """Unlike `condor`, such a directory holds no projects."""
    return os.path.basename(directory).lower() in ("log", "logs")
