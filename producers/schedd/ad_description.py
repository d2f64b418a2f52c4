"""A job ad's description, kept small: a queue can hold a great many, and few jobs fail."""

from functools import lru_cache
from typing import Any

from condorwatch.producers.formats.job_ads import Ad
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.submit.description import Description
from condorwatch.producers.submit.job_files import JobFiles


class LazyAdDescription(Description):
    """Keeps the ad in place of the template and the group, and makes those again if asked."""

    __slots__ = ("_catalog", "_names", "_uid", "_values")

    def __init__(self, catalog: Catalog, ad: Ad, uid: int | None) -> None:
        whole = catalog.from_ad(ad, uid)
        self.facts, self.name, self.shared = whole.facts, whole.name, whole.shared
        self._catalog, self._uid = catalog, uid
        self._names, self._values = _one_copy(tuple(ad)), tuple(ad.values())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole(), name)

    def stream_files(self, job: str | None = None, retry: int | None = None) -> JobFiles:
        """Every successful job needs these, so the description is made again only once."""
        return self._whole().stream_files(job, retry)

    def _whole(self) -> Description:
        return self._catalog.from_ad(dict(zip(self._names, self._values, strict=True)), self._uid)


@lru_cache(256)
def _one_copy(names: tuple[str, ...]) -> tuple[str, ...]:
    """The jobs of a cluster have the same attributes, as they have mostly the same values."""
    return names
