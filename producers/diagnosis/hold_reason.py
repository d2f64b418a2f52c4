"""Finds the cause in the reason that HTCondor gives for a hold, a removal or a refusal."""

import re
from collections.abc import Sequence
from functools import lru_cache

from condorwatch.producers.diagnosis.rules.files import SUBJECTS
from condorwatch.producers.diagnosis.rules.reasons import HOLD_CODES, REASON_RULES
from condorwatch.producers.diagnosis.rules.table import MAX_LINE, Rule, RuleMatch, RuleTable, Weight
from condorwatch.producers.submit import expressions

MAX_REMEMBERED = 1024  # cached results, since many jobs are held for the same reason
USER_HOLD = 1  # the HoldReasonCode of condor_hold
EXPECTED_HOLDS = (15, 16)  # submitted on hold; spooling
# periodic_vacate, pre-emption and a checkpoint: no fault of the job
ROUTINE_VACATES = (1000, 1004, *range(1009, 1020), 1025)

_EXPECTED = re.compile(r"submitted on hold|spooling input data", re.IGNORECASE)
_BY_DAGMAN = re.compile(
    r"OtherJobRemoveRequirements|^(?:DAG (?:Abort|Limit|Error)|Node Error)|by DAGMan", re.IGNORECASE
)
_BY_PERSON = re.compile(r"\(by user (?!(?:root|condor)[)@])[^)]++\)\s*$")
_EXPRESSION = re.compile(r"(?: expression '|WANT_HOLD evaluated to true: )(.*)", re.DOTALL)
_UNDEFINED = Rule(
    "other", True, "", advice="The policy uses an attribute that the job lacks: guard it with =!=."
)
_USAGES = {
    "out_of_memory": (
        r"(?:memoryusage|residentsetsize|imagesize)[\w/*.()]{0,40}>|<=?\(?memoryusage"
    ),
    "out_of_space": r"diskusage[\w/*.()]{0,40}>|<=?\(?diskusage",
    "signal": r"^exitbysignal(?:$|=[=?]=?true)",
    "exit_code": r"^exitcode(?:!=|=!=|>|isnt|=\??=[1-9])|^!\(exitcode=\??=0\)$",
    "time_limit": (
        r"^\(?remote(?:usercpu|syscpu|wallclocktime)[\w+)-]{0,40}>"
        r"|<=?\(?(?:time\(\)|currenttime)-job(?:current)?start"
    ),
    "proxy_expired": r"x509userproxyexpiration(?:[<)-]|$)",
}
_HOST = re.compile(r"Error from (?:starter on )?\S++ ")
_URL = re.compile(r"\( URL file = \S*+ \)")
_URL_CAUSES = ("missing_input", "transfer", "permission", "certificate")
_URL_FILE = r"URL file = (?P<subject>\S+://\S+)"


def is_expected(reason: str, code: int | None) -> bool:
    return code in EXPECTED_HOLDS or bool(_EXPECTED.match(reason))


def is_by_owner(reason: str) -> bool:
    """The schedd ends the reason of condor_rm so. A site's scripts run as root or condor."""
    return bool(_BY_PERSON.search(reason))


def is_by_dagman(reason: str) -> bool:
    return bool(_BY_DAGMAN.search(reason))


class ReasonRules:
    """Matches a reason against the site's rules, the built-in ones and the hold codes."""

    def __init__(self, site_rules: Sequence[Rule]) -> None:
        self._table = RuleTable(site_rules, REASON_RULES)
        self._known = lru_cache(MAX_REMEMBERED)(self._find_cause)

    def find_cause(
        self, reason: str, code: int | None = None, subcode: int | None = None
    ) -> RuleMatch:
        """The cause is `other` where nothing says more."""
        find = self._known if len(reason) <= MAX_LINE else self._find_cause
        return find(reason, code, subcode)

    def _find_cause(self, reason: str, code: int | None, subcode: int | None) -> RuleMatch:
        text = " ".join(reason.split())
        rule = self._table.first_of_site(text)
        if rule is None and code != USER_HOLD:  # the words of a user's hold are their own
            if policy := _EXPRESSION.search(text):
                expression, _, value = policy[1].partition("' evaluated to ")
                undefined = value.startswith("UNDEFINED")
                return RuleMatch(_UNDEFINED if undefined else _policy(expression), text)
            rule = self._table.first_built_in(_without_names(text))
        known = HOLD_CODES.get((code or 0, subcode or 0)) or HOLD_CODES.get(code or 0)
        if rule is None or (known and rule.weight is Weight.VAGUE):
            cause, permanent = known or ("other", None)
            return RuleMatch(Rule(cause, permanent, ""), text)
        subject = self._table.subject(rule.pattern, text)
        if not subject and rule.cause in _URL_CAUSES:
            subject = self._table.subject(_URL_FILE, text) or self._table.subject(SUBJECTS[0], text)
        return RuleMatch(rule, text, subject)


def _without_names(reason: str) -> str:
    """A host or a file may be called anything, such as "highmem" or "expired"."""
    return _URL.sub("", _HOST.sub("", reason))


def _policy(expression: str) -> Rule:
    """An expression names a cause only if every way for it to be true has that cause."""
    causes = {_cause_of(terms) for terms in expressions.alternatives(expression)}
    if causes == {"signal", "exit_code"}:
        causes = {"exit_code"}
    cause = causes.pop() if len(causes) == 1 else "other"
    permanent = True if cause in ("time_limit", "out_of_memory", "out_of_space") else None
    return Rule(cause, permanent, "")


def _cause_of(terms: list[str]) -> str:
    for cause, usage in _USAGES.items():
        if any(re.search(usage, term) for term in terms):
            return cause
    timed = [state for state, _ in expressions.timed_states(terms)]
    return "time_limit" if "running" in timed or None in timed else "other"
