"""The base class of the learners whose state is their attributes."""

from typing import Any, ClassVar, Self

from river import base

from condorwatch.schema.transitions import NewerSchemaError


class Learner(base.Estimator):
    """A River estimator whose public attributes are JSON values, so that it needs no pickle.

    Its private attributes are not stored, and must be rebuilt from the public ones.
    """

    version: ClassVar[int] = 1  # of its state

    def to_state(self) -> dict[str, Any]:
        """Returns the parameters and all that was learned. Encode it before learning more."""
        return {"version": self.version, **{k: v for k, v in vars(self).items() if k[0] != "_"}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """A learner that goes on exactly as the one that gave the state would have."""
        attributes = dict(state)
        if (version := attributes.pop("version")) > cls.version:
            raise NewerSchemaError(f"its {cls.__name__} has version {version}, not {cls.version}")
        learner = cls()
        vars(learner).update(attributes)
        return learner
