"""Errors that a user can fix. The command line prints them as one sentence."""


class CondorwatchError(Exception):
    """The base of all errors that condorwatch reports without a traceback."""

    exit_status = 2


class InputError(CondorwatchError):
    """Bad usage, a bad setting or bad input."""


class UnreachableError(CondorwatchError):
    """A service could not be reached, or refused us."""

    exit_status = 3
