"""The reasons that sites and users write for their own policies, in any words they like."""

from condorwatch.producers.diagnosis.rules.phrases import gap
from condorwatch.producers.diagnosis.rules.table import Rule, Weight

VAGUE = Weight.VAGUE

_OVER = (
    r"(?:exceed|\bover|above|beyond|too (?:much|high|large|long|big)|more\b|longer|greater|larger"
    r"|limit|violat|excess|higher|\bmax|exhaust|reached|>)"
)
_MEMORY = r"(?:memory|\bv?mem\b|\bram\b|\b[rp]ss\b|resident ?set|image ?size|request_?mem|\bswap\b)"
_DISK = r"(?:\bdisk|request_?disk|scratch|\bstorage\b|sandbox size)"
_RUN_TIME = (
    r"(?:wall[ _-]?(?:clock|time)|run(?:ning)?[ _-]?time|execut\w+ (?:time|duration)|job duration"
    r"|cpu ?(?:time|budget)|time[ _]?limit|lifetime|job ?flavou?r|elapsed time|allowed time)"
)
_SPAN = r"\d ?-?(?:[hdms]|hours?|hrs?|days?|weeks?|min(?:ute)?s?|sec(?:ond)?s?)\b"
_MORE_DISK = "The job used more disk than it asked for: raise request_disk."


def _over(resource: str) -> str:
    """A resource and a word for too much of it, in either order."""
    return rf"{_OVER}\S*(?:{gap(5)})?\w*{resource}|\w*{resource}\S*(?:{gap(7)})?{_OVER}"


# fmt: off
POLICIES = (
    # These name a resource, but more of it would not help.
    Rule("other", True,
         r"wast(?:ing|ed)|(?:less than|under|below) \d+ ?(?:%|percent)|under-?(?:us|utili)"
         r"|inefficien|(?:low|poor) (?:cpu|gpu|memory) (?:us|util|eff)|(?:not us\w+|unused|idle) "
         r"(?:the |its |any )?gpu|(?:efficiency|utili[sz]ation) (?:is |was )?(?:too low|below)",
         advice="The job uses far less than it requests: lower the request."),
    Rule("other", True,
         r"request(?:ed |s |_)?(?:too (?:much|many)|more \w+ than)"
         r"|request(?:ed |_)?(?:memory|disk|[cg]pus) (?:\S+ ){0,2}(?:too (?:large|high)"
         r"|exceeds (?:the )?(?:max|available))",
         advice="The job requests more than the site allows: lower the request."),
    Rule("out_of_memory", True, rf"{_over(_MEMORY)}|\boom\b"),
    Rule("out_of_space", True, _over(_DISK), advice=_MORE_DISK),
    Rule("other", True,
         _over(r"(?:(?:cpu|core)s? ?(?:usage|use|load|consumption)|cpus\b|cores\b|threads\b)"),
         advice="The job uses more cores than it asked for: limit its threads, or raise "
         "request_cpus."),
    Rule("other", None,
         r"(?:being|been|was|staying|stayed|remained|sat|stuck) (?:held|on hold|idle|queued"
         r"|in (?:the )?(?:held|hold|idle|queue))(?: stat\w+)?"
         r"(?: for| too| more| longer| over|\W*$)"
         rf"|\b(?:held|on hold|idle|queued|pending) (?:for )?"
         rf"(?:too long|more than|longer|\d+{_SPAN[2:]})"
         r"|\b(?:idle|queue|hold|pending) ?time|in (?:the )?queue (?:for|too|more|longer)"
         r"|too many (?:\w+ )?(?:times|(?:re)?(?:starts|attempts|tries|holds))|run ?count"
         r"|starts/limit|num(?:job|shadow)starts"),
    Rule("time_limit", True,
         rf"{_over(_RUN_TIME)}|time[ _]?limit|\b(?:ran|run|running|took) (?:for )?(?:too long"
         rf"|more than|longer|over|past|[\d.]*{_SPAN})|(?:fail\w* to|did not) (?:complete|finish) "
         rf"(?:with)?in\b|(?:maximum|max) (?:allowed |permitted )?time|job killed: (?:wall|cput)"
         rf"|\d*{_SPAN} (?:limit|cap)|out of time|job exceeded [\d.]*{_SPAN}\W*$"),

    Rule("signal", None,
         r"(?:killed|died|exit(?:ed)?|terminated) ?(?:on|with|by|from|due to) ?(?:a )?signal"),
    Rule("exit_code", None,
         r"non-?zero (?:exit|status|return)|exit(?:ed with)? ?(?:code|status)|return (?:code|value)"
         r"|exited (?:with (?:an )?error|abnormally)"),

    # A policy that only names a resource is still about it, unless the hold's code says more.
    Rule("out_of_memory", True, _MEMORY, VAGUE),
    Rule("out_of_space", True, r"\bdisk|scratch (?:space|usage)", VAGUE, _MORE_DISK),
    Rule("time_limit", True,
         r"wall[ _-]?(?:clock|time)|\b(?:job|max\w*|to) ?run[ _-]?time|^(?:job )?timed? ?out"
         r"|due to time", VAGUE),
    Rule("user", None,
         r"by user [^)]*\)$|(?:held|removed|cancell?ed|aborted) by (?:the )?user|user cancell?ed"
         r"|(?:held|removed|queue) manually|manually (?:held|removed)"),
)
# fmt: on
