"""What passes between `Evaluator` and the child process that evaluates expressions."""

from msgspec import Struct

from condorwatch.producers.formats.job_ads import Ad

Value = bool | float | None  # None if it is undefined, an error, or not a number


class Decide(Struct, tag=True):
    """One value for each ad: None unless it holds whatever the attributes that the ad lacks."""

    expression: str
    ads: list[Ad]


class Match(Struct, tag=True):
    """The value of each expression in turn, for the job against each slot."""

    expressions: list[str]
    job: Ad
    slots: list[Ad]


Question = Decide | Match
