"""Reads which rule each cluster runs from Snakemake's own log, for jobs that have no files yet."""

import re
from functools import lru_cache
from typing import Final

from condorwatch.producers.access.open import open_as
from condorwatch.producers.submit.submit_folder import SubmitFolder, version_of

_NEWEST_LOGS: Final = 8  # one for each run of Snakemake
_TAIL_SIZE: Final = 2**21  # bytes, which is some thousands of jobs

_LINE: Final = re.compile(
    r"^(?:(?:rule|checkpoint) (\w+):|    jobid: (\d+)"
    r"|Job (\d+) submitted to HTCondor Cluster ID (\d+))",
    re.MULTILINE,
)


def batch_name(logs: SubmitFolder, cluster: str) -> str:
    """RULE-NUMBER, as the executor names the job; "" if none of these logs has the cluster."""
    paths = [f"{logs.path}/{name}" for name in reversed(logs.names[-_NEWEST_LOGS:])]
    found = (_batch_names(path, logs.uid, version_of(path)).get(cluster) for path in paths)
    return next(filter(None, found), "")


@lru_cache(2 * _NEWEST_LOGS)
def _batch_names(path: str, uid: int | None, version: tuple[int, int] | None) -> dict[str, str]:
    try:
        with open_as(path, uid) as file:
            file.seek(max(version[1] - _TAIL_SIZE, 0) if version else 0)
            text = file.read(_TAIL_SIZE).decode(errors="replace")
    except OSError:
        return {}
    rules: dict[str, str] = {}
    names, last_rule = {}, ""
    for rule, number, submitted, cluster in _LINE.findall(text):
        last_rule = rule or last_rule
        if number:
            rules[number] = last_rule
        elif rules.get(submitted):
            names[cluster] = f"{rules[submitted]}-{submitted}"
    return names
