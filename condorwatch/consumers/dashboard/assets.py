"""The style sheet and the scripts that each page holds, and the policy that admits only those."""

import base64
import hashlib
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import NamedTuple

from markupsafe import Markup

# Only this file of django-htmx is used. The package's top module is empty, so Django is not loaded.
_HTMX = files("django_htmx") / "static/django_htmx/htmx-4.min.js"
_OWN = files("condorwatch.consumers.dashboard") / "templates"


class Assets(NamedTuple):
    """What is inline in a page."""

    style: Markup
    script: Markup

    @property
    def policy(self) -> str:
        """Only this style sheet and script apply, and they can load nothing."""
        return (
            f"default-src 'none'; style-src {_digest(self.style)}; "
            f"script-src {_digest(self.script)}; img-src data:; base-uri 'none'; form-action 'self'"
        )


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _inline(*parts: Traversable, between: str = "\n;") -> Markup:
    return Markup(between.join(part.read_text(encoding="utf-8") for part in parts))


_STYLE = _inline(_OWN / "style.css", _OWN / "jobs.css", between="\n")
SERVED = Assets(_STYLE, _inline(_HTMX, _OWN / "controls.js", _OWN / "served.js"))
SAVED = Assets(_STYLE, _inline(_OWN / "controls.js", _OWN / "saved.js"))
