"""The River estimators that we use, imported without the rest of their packages.

`river.stats` and `river.drift` load NumPy, SciPy and Narwhals for other estimators and for
methods that take arrays. That would take 0.7 s and 70 MB from every command.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

__all__ = ["EWMean", "Max", "Mean", "Min", "PageHinkley", "RollingMax", "RollingQuantile"]


@contextmanager
def _postponed(name: str) -> Iterator[Any]:
    """Lets a package's modules be imported without running its `__init__.py`.

    What imports the package meanwhile gets a stand-in, which loads it if it is ever needed.
    """
    if name in sys.modules:
        yield sys.modules[name]
        return

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def real(attribute: str) -> object:
        withdraw()
        return getattr(import_module(name), attribute)

    spec: Any = find_spec(name)
    stand_in = sys.modules[name] = module_from_spec(spec)
    vars(stand_in)["__getattr__"] = real
    try:
        yield stand_in
    finally:
        withdraw()


with (
    _postponed("numpy"),
    _postponed("river.drift"),
    _postponed("river.stats") as stats,
    _postponed("river.utils") as utils,
):
    import_module("river.stats.base")
    from river.drift.page_hinkley import PageHinkley
    from river.stats.ewmean import EWMean
    from river.stats.maximum import Max, RollingMax
    from river.stats.mean import Mean
    from river.stats.minimum import Min
    from river.stats.quantile import RollingQuantile
    from river.utils.sorted_window import SortedWindow

    # `PageHinkley` and `RollingMax` look for these in their packages.
    stats.Mean, utils.SortedWindow = Mean, SortedWindow
