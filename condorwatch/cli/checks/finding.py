"""The result of one check."""

from typing import Literal, Self

from msgspec import Struct

from condorwatch.errors import CondorwatchError


class CheckResult(Struct, frozen=True):
    """One line of `doctor`'s output, with the exit status that it calls for."""

    check: str
    status: Literal["ok", "skipped", "warning", "failed"]
    summary: str
    advice: str | None = None
    exit_status: int = 0

    @classmethod
    def of_error(cls, check: str, error: CondorwatchError) -> Self:
        """Splits one of our errors, which all read "what is wrong; what to do"."""
        summary, _, advice = str(error).partition("; ")
        advice = advice[:1].upper() + advice[1:]
        return cls(check, "failed", f"{summary.rstrip('.')}.", advice or None, error.exit_status)
