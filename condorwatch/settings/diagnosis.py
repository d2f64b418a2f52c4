"""The `[diagnosis]` settings."""

from typing import Annotated, Literal

from msgspec import Meta

from condorwatch.settings.section import Section


class SiteRule(Section, frozen=True):
    """Gives `cause` to text that matches `pattern`, whose group `subject` is what it concerns."""

    pattern: Annotated[str, Meta(min_length=1, max_length=2000)]
    cause: Annotated[str, Meta(pattern="^[a-z][a-z0-9_]{0,39}$")]
    permanent: bool | None = None
    advice: str | None = None
    where: Literal["any", "output", "reason"] = "any"

    def __post_init__(self) -> None:
        import re2

        options = re2.Options()
        options.log_errors = False
        try:
            re2.compile(self.pattern, options)
        except re2.error as error:
            problem = error.args[0].decode(errors="replace")
            raise ValueError(f"the pattern is not valid RE2 ({problem})") from None


class DiagnosisSettings(Section, frozen=True):
    """Whether jobs' output is quoted, and the site's own rules."""

    excerpts: bool = True
    rules: tuple[SiteRule, ...] = ()
