"""Finds why no slot of a pool could run a job, as `condor_q -better-analyze` does."""

import re
from typing import Final, NamedTuple

import orjson

from condorwatch.caches import drop_older_half
from condorwatch.producers.classads.evaluator import Evaluator
from condorwatch.producers.classads.messages import Match, Value
from condorwatch.producers.formats.job_ads import Ad, SlotListing, expression
from condorwatch.producers.masking import excerpt
from condorwatch.producers.submit.expressions import MAX_EXPRESSION, clauses, names_in
from condorwatch.schema.transitions import Mismatch
from condorwatch.text import plural

_RESOURCES: Final = ("memory", "cpus", "disk", "gpus")
# Slots with any of these were started on demand: by a glidein factory, condor_annex, a cloud or
# COBalD/TARDIS, or can be woken by condor_rooster.
_ON_DEMAND: Final = (
    *("glidein_site", "glidein_resourcename", "is_glidein", "isannex", "annexname"),
    *("ec2instanceid", "cloudinterruptible", "tardisdroneuuid", "k8spodname", "offline"),
)
_MOST_KNOWN: Final = 4096  # results kept, one for each set of requirements and requests
_WHOLE: Final = "arch"  # every slot has it, unless the listing kept only some attributes
_ALWAYS_ASKED: Final = (_WHOLE, "partitionableslot", *_RESOURCES, *_ON_DEMAND)
# These change as jobs come and go, so they say nothing of what a free slot could run.
_MOMENTARY: Final = re.compile(
    r"available|assigned|child|remote|state$|activity$|.*loadavg$|.*idle$|.*currenttime$"
)
_REQUEST: Final = re.compile(
    rf"(?:target\.)?({'|'.join(_RESOURCES)}) *>= *(?:my\.)?request\1", re.IGNORECASE
)


class _Clause(NamedTuple):
    """One of the conditions in a job's requirements."""

    text: str
    resource: str | None = None  # set if it compares that resource with the job's request


def slot_attributes(jobs: list[Ad]) -> list[str]:
    """What to ask the collector for, to analyse these jobs."""
    names = {*_ALWAYS_ASKED, *(name for job in jobs for name in _names_read(_lowered(job)))}
    return sorted(
        [*names, *(f"totalslot{name}" for name in names), *(f"total{name}" for name in _RESOURCES)]
    )


class Pool:
    """A pool's slots, as they would be with no job running."""

    def __init__(self, evaluator: Evaluator, listing: SlotListing) -> None:
        self._evaluator = evaluator
        self._slots = [_emptied(_lowered(slot)) for slot in listing.ads]
        self._asked = listing.asked and set(listing.asked)
        self._names = {name for slot in self._slots for name in slot}
        self._grows = listing.flocks or any(
            slot.get(name) for slot in self._slots for name in _ON_DEMAND
        )
        self._known: dict[bytes, Mismatch | None] = {}
        self._last: tuple[Ad, list[str], Mismatch | None] = {}, [], None  # with the names it read

    def mismatch(self, ad: Ad, owner: str | None) -> Mismatch | None:
        """None if some slot would do once it is free, or if that is unknown."""
        last, read, mismatch = self._last  # the jobs of a cluster come in a row
        if ad.keys() == last.keys() and all(ad[name] == last[name] for name in read):
            return mismatch
        whole = _lowered(ad)
        names = _names_read(whole)
        job = {name: whole[name] for name in names if name in whole}
        if (key := orjson.dumps(job)) not in self._known:
            drop_older_half(self._known, _MOST_KNOWN)
            line = self._explain(job, names, owner) if self._slots else None
            self._known[key] = Mismatch(excerpt(line), self._grows) if line else None
        self._last = ad, [name for name in ad if name.lower() in job], self._known[key]
        return self._known[key]

    def _explain(self, job: Ad, names: list[str], owner: str | None) -> str | None:
        wanted = [each for each in _clauses_of(job) if self._can_decide(each, job)]
        seen = ({name: slot[name] for name in names if name in slot} for slot in self._slots)
        slots = list({orjson.dumps(slot): slot for slot in seen}.values())
        requests = [f"MY.Request{each.resource}" for each in wanted if each.resource]
        texts = [*(each.text for each in wanted), *requests]
        values = self._evaluator.ask(Match(texts, job, slots), owner) if wanted else None
        if values is None:
            return None
        rows = [values[start : start + len(slots)] for start in range(0, len(values), len(slots))]
        asked = dict(zip(requests, rows[len(wanted) :], strict=True))
        results = list(zip(wanted, rows, strict=False))
        # A clause that fails alone is the clearest reason. Otherwise, some fail together.
        left = list(range(len(slots)))
        for clause, row in [each for each in results if not any(each[1])] or results:
            if not any(row[index] for index in left):
                request = asked.get(f"MY.Request{clause.resource}", [None])[left[0]]
                return self._words(
                    clause, request, [slots[i] for i in left], len(left) < len(slots)
                )
            left = [index for index in left if row[index]]
        return None

    def _can_decide(self, clause: _Clause, job: Ad) -> bool:
        names = names_in(clause.text)
        lacking = [name for name in names if name not in job and name not in self._names]
        if any(_MOMENTARY.match(name) for name in names if name not in job):
            return False
        if self._asked and not self._asked.issuperset(lacking):
            return False  # the slots were listed before this job came
        of_the_job = (
            name.startswith("request") or f"my.{name}" in clause.text.lower() for name in lacking
        )
        return not lacking or (_WHOLE in self._names and not any(of_the_job))

    def _words(self, clause: _Clause, request: Value, slots: list[Ad], narrowed: bool) -> str:
        others = " that meets its other requirements" if narrowed else ""
        if not (clause.resource and request):
            which = others or " in the pool"
            return f"requires {clause.text}, which is true of no slot{which}"
        most = max(_number(slot.get(clause.resource)) for slot in slots)
        asks = f"asks for {_amount(clause.resource, request)}"
        if clause.resource in ("memory", "disk"):
            asks += f" of {clause.resource}"
        if not most:
            return f"{asks}; no slot{others} has any"
        # A machine that is divided into slots has more than any of them offers.
        totals = {_number(slot.get(f"total{clause.resource}")) for slot in self._slots}
        what = "machine" if max(totals) == most else "slot"
        return f"{asks}; the largest {what}{others} has {_amount(clause.resource, most)}"


def _lowered(ad: Ad) -> Ad:
    return {name.lower(): value for name, value in ad.items()}


def _emptied(slot: Ad) -> Ad:
    """A partitionable slot advertises only what its running jobs have left over."""
    if not slot.get("partitionableslot"):
        return slot
    totals = {name: slot.get(f"totalslot{name}", slot.get(f"total{name}")) for name in _RESOURCES}
    totals |= {name: slot[f"totalslot{name}"] for name in slot if f"totalslot{name}" in slot}
    return slot | {name: total for name, total in totals.items() if total is not None}


def _names_read(job: Ad) -> list[str]:
    """The attributes of either ad on which the job's requirements depend."""
    names = ["requirements", *_RESOURCES, *(f"request{each}" for each in _RESOURCES)]
    for name in names:
        if len(names) < MAX_EXPRESSION and (text := expression(job, name)):
            names += [each for each in names_in(text) if each not in names]
    return names


def _clauses_of(job: Ad) -> list[_Clause]:
    """The job's own conditions, then its requests, which a short listing may give alone."""
    texts = clauses(text) if (text := expression(job, "requirements")) else []
    own = [_Clause(text) for text in texts if not _REQUEST.fullmatch(text)]
    if texts:  # condor_submit leaves a request's clause out if the user wrote one for that resource
        compared = set(names_in(" ".join(texts))) - set(names_in(" ".join(c.text for c in own)))
        compared |= {"gpus"}
    else:
        compared = set(_RESOURCES)
    requested = (each for each in _RESOURCES if each in compared and job.get(f"request{each}"))
    return own + [_Clause(f"TARGET.{each} >= MY.Request{each}", each) for each in requested]


def _number(value: object) -> float:
    return value if type(value) is int or type(value) is float else 0


def _amount(resource: str, value: float) -> str:
    if resource in ("cpus", "gpus"):
        return plural(round(value), resource[:3].upper())
    megabytes = value / 1024 if resource == "disk" else value
    return (
        f"{megabytes / 1024:,.4g} GB"
        if 1024 <= megabytes < 1024 * 10_000
        else f"{megabytes:,.0f} MB"
    )
