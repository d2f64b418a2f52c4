"""Says of each hold and eviction what the job's own policy will make of it."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Final

from msgspec.structs import replace

from condorwatch.caches import drop_older_half
from condorwatch.producers.classads.evaluator import Evaluator
from condorwatch.producers.classads.messages import Decide, Value
from condorwatch.producers.formats.job_ad_state import HELD, RUNNING
from condorwatch.producers.formats.job_ads import Ad
from condorwatch.producers.submit.expressions import MAX_EXPRESSION, names_in
from condorwatch.producers.submit.job_policy import JobPolicy
from condorwatch.schema.transitions import Event, Plan, PolicyVerdict, Transition

_JUDGED: Final = frozenset({Event.HELD, Event.RELEASED, Event.EVICTED})  # even with no known policy
# Under a site's policy, every job's attempts are counted.
_COUNTED: Final = {Event.SUBMITTED, Event.STARTED, Event.SUCCEEDED, Event.FAILED, Event.REMOVED}

_MOST_JOBS: Final = 100_000  # bounds the memory; the counts of a forgotten job are unknown
_MOST_CLUSTERS: Final = 10_000
_NEVER_RELEASED: Final = (1, 15, 16)  # the holds of condor_hold, `hold = true` and spooling
_MEMORY_HOLD: Final = re.compile(r"memory|ResidentSetSize", re.IGNORECASE)
# The times after a hold at which its release is tried, in seconds.
_WAITS: Final = (0, 60, 120, 300, 600, 900, 1800, *(3600 * h for h in (1, 2, 4, 6, 12, 24, 48)))
_FUTILE_HOLDS: Final = 3  # so many like holds in a row show that a release alone does not help
_FEW_MORE: Final = 10  # a policy that ends within so many more attempts is left to run out
_USEFUL_ATTEMPT_S: Final = 3600  # a job that is held after so long may have saved its work
_ENDLESS: Final = 1_000_000  # a policy that allows so many attempts has no limit
_DEFAULT_RETRIES: Final = 2  # DEFAULT_JOB_MAX_RETRIES; any number shows that there is a limit
_ERRORS: Final = (1, 2)  # the usual exit codes of a program that has failed
_CRASHES: Final = (126, 127, 132, 134, 135, 136, 137, 139)  # as a shell reports them
_EPOCH: Final = 1_700_000_000  # every hold is moved to this time, so that answers can be reused


_REQUEUED: Final = re.compile(r"OnExitRemove expression '(.*)' evaluated to FALSE")
_RELEASED: Final = re.compile(r"PeriodicRelease|SYSTEM_PERIODIC_RELEASE")
_NOW: Final = re.compile(r"\btime\s*\(\s*\)", re.IGNORECASE)
_MY: Final = re.compile(r"\bMY\.", re.IGNORECASE)
_NO_POLICY: Final = JobPolicy()


@dataclass(slots=True)
class _History:
    """What one log has shown of a job, from which the counts in its ad follow."""

    submitted: float = 0.0  # 0 if the log lacks the submission, so that the counts are unknown
    started: float = 0.0  # its latest attempt, until that is held
    starts: int = 0
    holds: int = 0
    held: bool = False
    like_count: int = 0  # the holds in a row that had this code, with nothing gained between them
    like_since: float = 0.0
    code: tuple[int | None, int | None] = (None, None)

    def note_hold(self, hold: Transition, policy: JobPolicy) -> None:
        if self.held:
            return  # the queue confirms a long hold
        for_memory = bool(_MEMORY_HOLD.search(hold.reason or ""))
        if for_memory:
            gained = policy.growing_request
        else:
            gained = bool(self.started) and hold.time - self.started >= _USEFUL_ATTEMPT_S
        if gained or (hold.code, hold.subcode) != self.code or not self.like_count:
            self.code, self.like_count, self.like_since = (hold.code, hold.subcode), 0, hold.time
        self.held, self.holds, self.like_count = True, self.holds + 1, self.like_count + 1


class PolicyJudge:
    """Sets `Transition.policy`. Only a hold or an exit under a policy needs the evaluator."""

    def __init__(self) -> None:
        self.evaluator = Evaluator()
        self.judged = _JUDGED  # the events that it needs of a job without a policy
        self._site_release = ""
        self._site_jobs: Container[str | None] | None = None
        self._histories: dict[tuple[str, str | None], _History] = {}  # by log and job
        self._released: dict[tuple[str, str], None] = {}  # clusters that a policy has released

    def use_site_release(self, expression: str, jobs: Container[str | None] | None) -> None:
        """The schedd's SYSTEM_PERIODIC_RELEASE. It applies to these jobs, or with None to all."""
        self._site_release, self._site_jobs = expression, jobs
        self.judged = _JUDGED | _COUNTED if expression else _JUDGED

    def judge(
        self, t: Transition, policy: JobPolicy | None, owner: str | None, evaluate: bool = True
    ) -> None:
        """Takes each event of a job with a policy, and the `judged` events of any job."""
        match t.event:
            case Event.SUBMITTED if self._site_release or (policy and policy.periodic_release):
                drop_older_half(self._histories, _MOST_JOBS)
                self._histories[t.log, t.job] = _History(t.time)
            case Event.STARTED if self._site_release or (policy and policy.periodic_release):
                history = self._history(t)
                history.started, history.starts, history.held = t.time, history.starts + 1, False
            case Event.RELEASED:
                history = self._history(t)
                history.started, history.held = 0.0, False
                if _RELEASED.search(t.reason or ""):
                    drop_older_half(self._released, _MOST_CLUSTERS)
                    self._released[_cluster(t)] = None
            case Event.HELD:
                history = self._history(t)
                history.note_hold(t, policy or _NO_POLICY)
                if evaluate and t.code not in _NEVER_RELEASED:
                    t.policy = self._of_hold(t, policy or _NO_POLICY, history, owner)
            case Event.SUCCEEDED | Event.FAILED | Event.REMOVED:
                self._histories.pop((t.log, t.job), None)
            case Event.EVICTED if evaluate:
                plan = self._of_eviction(t, policy or _NO_POLICY, owner)
                t.policy = PolicyVerdict(plan) if plan else None

    def _history(self, t: Transition) -> _History:
        if (history := self._histories.get((t.log, t.job))) is None:
            drop_older_half(self._histories, _MOST_JOBS)
            history = self._histories[t.log, t.job] = _History()
        return history

    def _of_hold(
        self, hold: Transition, policy: JobPolicy, history: _History, owner: str | None
    ) -> PolicyVerdict | None:
        repeats = history.like_count >= _FUTILE_HOLDS
        futile_for = max(hold.time - history.like_since, 0) if repeats else 0
        unknown = PolicyVerdict(Plan.UNKNOWN, futile_for=futile_for)

        def verdict_of(expression: str) -> PolicyVerdict:
            now = _held_ad(hold, history, 0)
            later = _held_ad(hold, history, _FEW_MORE) | _clock(_WAITS[-1])
            ads = [*(now | _clock(wait) for wait in _WAITS), later]
            *releases, goes_on = self._decide(expression, policy, ads, owner)
            for wait, release in zip(_WAITS, releases, strict=True):
                if release:
                    return PolicyVerdict(Plan.RELEASE, wait, futile_for if goes_on else 0)
            return unknown if None in releases else PolicyVerdict(Plan.NO_RELEASE)

        own = verdict_of(policy.periodic_release) if policy.periodic_release else None
        is_here = self._site_jobs is None or hold.job in self._site_jobs
        if self._site_release and is_here and not (own and own.plan == Plan.RELEASE):
            site = verdict_of(self._site_release)
            if site.plan != Plan.NO_RELEASE:
                return replace(site, by_site=site.plan == Plan.RELEASE)
        # The site's policy may not be known, or the description may be lost.
        return own or (unknown if _cluster(hold) in self._released else None)

    def _of_eviction(self, t: Transition, policy: JobPolicy, owner: str | None) -> str | None:
        if t.exit_code is None and t.signal is None:
            return Plan.CONTINUE if policy.checkpoints else None
        if t.exit_code == 0:
            return Plan.CONTINUE
        logged = _REQUEUED.search(t.reason or "")
        if policy.limited_retries and not (logged or policy.on_exit_remove):
            return Plan.RETRY
        expression = logged[1] if logged else policy.on_exit_remove
        if not expression:
            return None
        ads = [_exited_ad(t.exit_code, t.signal, _ENDLESS)]
        ads += [_exited_ad(code, None, 1) for code in _ERRORS]
        runs_out, *errors_end_it = self._decide(expression, policy, ads, owner)
        if all(errors_end_it) and t.exit_code not in (None, *_ERRORS, *_CRASHES):
            return Plan.CONTINUE  # the policy singles out this exit code
        if runs_out or policy.limited_retries:
            return Plan.RETRY
        return Plan.UNKNOWN if runs_out is None else None

    def _decide(
        self, expression: str, policy: JobPolicy, ads: list[Ad], owner: str | None
    ) -> list[Value]:
        if len(expression) > MAX_EXPRESSION:
            return [None] * len(ads)
        constants = {name: f"/Expr({_portable(text)})/" for name, text in policy.constants}
        expression = _portable(expression)
        used = set(names_in(" ".join([expression, *constants.values()])))
        # Leaving out what it does not read makes more of the questions alike.
        ads = [
            {name: value for name, value in (ad | constants).items() if name in used} for ad in ads
        ]
        return self.evaluator.ask(Decide(expression, ads), owner) or [None] * len(ads)


def _cluster(t: Transition) -> tuple[str, str]:
    return t.workflow, "" if t.node else (t.job or "").partition(".")[0]


def _portable(expression: str) -> str:
    """The expression in a form whose clock we set, and which can be partly evaluated."""
    return _MY.sub("", _NOW.sub("CurrentTime", expression))


def _clock(wait: int) -> Ad:
    return dict.fromkeys(("currenttime", "servertime"), _EPOCH + wait + 1)


def _held_ad(hold: Transition, history: _History, more: int) -> Ad:
    """What the log shows of the job's ad, once the same has happened `more` times again."""
    ad: Ad = {
        "jobstatus": HELD,
        "enteredcurrentstatus": _EPOCH,
        "holdreason": (hold.reason or "")[:MAX_EXPRESSION] or None,
        "holdreasoncode": hold.code,
        "holdreasonsubcode": hold.subcode,
    }
    if history.submitted:
        ad["qdate"] = _EPOCH - round(hold.time - history.submitted)
        ad["numholds"] = history.holds + more
        ad["numjobstarts"] = history.starts + (more if history.started else 0)
        # A shadow also runs for an attempt that is held before its program starts.
        ad["jobruncount"] = ad["numshadowstarts"] = max(history.starts, history.holds) + more
    return {name: value for name, value in ad.items() if value is not None}


def _exited_ad(exit_code: int | None, signal: int | None, attempts: int) -> Ad:
    counts = ("numjobstarts", "numjobcompletions", "numshadowstarts", "jobruncount")
    return dict.fromkeys(counts, attempts) | {
        "jobstatus": RUNNING,
        "jobmaxretries": _DEFAULT_RETRIES,
        "exitbysignal": signal is not None,
        "exitcode": exit_code,
        "exitsignal": signal,
    }
