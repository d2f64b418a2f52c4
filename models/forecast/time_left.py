"""What both ways of forecasting return, and what they know of sub-DAGs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class TimeLeft(NamedTuple):
    """Seconds until a run ends: the best guess, and the ends of an 80% interval."""

    expected: float
    least: float
    most: float


class SubDagLeft(NamedTuple):
    """A running sub-DAG, whose own forecast says more than its age does."""

    age: float
    left: TimeLeft


SubDagsLeft = Mapping[str, Sequence[SubDagLeft]]  # by the key of their nodes' stage
