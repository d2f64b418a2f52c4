"""What all sections of the settings share."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0, le=1e9)]
Names = str | tuple[str, ...]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the settings file. A `ValueError` from `__post_init__` reaches the user."""
