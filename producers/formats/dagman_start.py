"""Finds when the schedd started a DAGMan job, which shows the time zone of its `dagman.out`.

`condor_submit_dag` passes the user's TZ on to DAGMan, while the daemons write the event logs in
the access point's own zone.
"""

from typing import Final

from condorwatch.producers.access.open import OpenFile, owner_of
from condorwatch.producers.formats.eventlog.reader import HEADER

_SEARCHED: Final = 2**18  # bytes at the log's end; each run of the DAG adds about a thousand


def logged_start(dagman_out: str, cluster: int) -> bytes | None:
    """The timestamp of its first start in `dagman.log`, or else of its submission."""
    if not dagman_out.endswith(".dagman.out"):
        return None
    try:
        with OpenFile(f"{dagman_out.removesuffix('.out')}.log", owner_of(dagman_out)) as file:
            data = file.read(_SEARCHED, max(file.status.st_size - _SEARCHED, 0))
    except OSError:
        return None
    job = b"%03d.000.000" % cluster
    first = {number: text for number, own, text in reversed(HEADER.findall(data)) if own == job}
    return first.get(b"001") or first.get(b"000")
