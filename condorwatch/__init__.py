"""Tells what is going wrong in HTCondor, DAGMan and Pegasus workflows, why, and what to do."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Alert", "subscribe"]

if TYPE_CHECKING:
    from condorwatch.consumers.alerts.subscribe import subscribe
    from condorwatch.schema.alerts import Alert
else:
    _HOMES = {"Alert": "schema.alerts", "subscribe": "consumers.alerts.subscribe"}

    # Every command imports this package, and few of them need a Kafka client.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
