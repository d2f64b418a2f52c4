"""Takes secrets out of users' text before it leaves the access point."""

import re
from functools import cache, lru_cache, partial
from typing import Any

from condorwatch.producers import plain_passwords
from condorwatch.producers.random_strings import hide_random_strings
from condorwatch.text import escape_bytes, printable

MAX_EXCERPT = 600  # characters; enough for an error line, and short enough for an alert
MAX_MASKED = 1 << 16  # characters; the rest of a text is dropped, to bound the time taken
MAX_SECRETS = 50  # of one kind; a text with so many is masked whole
MASK = "***"

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authz|signature|cookie|jwt"
    r"|(?:api|access|account|private|secret|session|license|auth|encryption)[ _.-]?key(?:_?id)?"
    r"|[_-](?:pass|pw|key|auth|pat)|[?&;]sig|\bpw|claim_?ids?|capability)"
)
_VALUE = r"""(?:\{[^{}\s"':]*\}|"[^"]*"?|'[^']*'?|[^\s"',;&]+)"""
_PASSWORD = r"pass(?:word|wd|phrase|code)"
_URL_REST = r"""[^\s"'<>|)]*[^\s"'<>|):,.]"""
# A match of one of these patterns is not a secret if the pattern in `_HARMLESS` is found in it.
_URL_LOGIN = r"(\b[A-Za-z][\w+.-]*://)(?:[^\s/:]*:\S*|[^\s/]+)(@[^\s@]*)"
_SPACED_LOGIN = (
    r"""(\b[A-Za-z][\w+.-]*://)[^\s/:@\[]*:[^\s"']+(?: [^\s"']+){1,5}?(@[\w\[][^\s@]*)"""
)
_BARE_LOGIN = (
    r"""((?:^|[\s"'=(])(?:jdbc:\w+:\w+:)?[A-Za-z][\w$#.-]*[/:])(?:"[^"]+"|[^\s/"'][^\s"']*)(@\S+)"""
)
_AFTER_PASSWORD = (
    rf"(?i)(\b(?:(?:with|using|and|bad|wrong|invalid|incorrect) (?:the )?{_PASSWORD}"
    rf"|identified by|login \S+ password) +){_VALUE}"
)
_LABELLED = rf"(?i)(\b\w*(?:{_PASSWORD}|secret)(?::| is| was) *|\b\w+_(?:token|key): *){_VALUE}"
_P_OPTION = r"""((?:^|\s)-p(?: +|=)|["']-p["'], *)(?:"[^"]*"?|'[^']*'?|\S+)"""
# After a label that announces a value, fewer words pass for prose than in `plain_passwords`.
_PROSE = (
    r"(?:entered|specified|set|accepted|rejected|refused|changed|wrong|correct|unset|authentication"
    r"|auth|for|from|in|is|was|or|and|to|on|at|not|file|provided|supplied|given"
    r"|required|requires|needs|must|option|flag|expired|incorrect|invalid|missing|empty|too|yes|no)"
)
_ENDS_IN_PROSE = rf"(?i)[ :]{_PROSE}[.:)]*$"
_EXTENSION = (
    r"\.(?:txt|log|out|err|[ct]sv|json|ya?ml|xml|cfg|conf|ini|par|png|dat|root|gz|h5|py|sh|fa|fasta"
    r"|bam|vcf|top|pdb)"
)
_HARMLESS = {
    # An image's digest, or a port and then a path with an at sign in it.
    _URL_LOGIN: r"@sha\d+:|^(?:https?|x?roots?|davs?|gsiftp|osdf|pelican)://[^/:@]*(?:\.[^/:@]*|localhost):\d+/",
    # A port, an image's tag or a whole login, and then prose with a slot or a mail address in it.
    _SPACED_LOGIN: (
        r"^[^:]*://[^:]*:(?:\d+(?:/|[:,.;)]? \S+ )|\S*@\S*[.:/])|^(?:docker|library|oras|shub)://"
        r"|\sslot[\d_]+@"
    ),
    # A digest, a version, a file, a Kerberos principal, a mail address or a slot.
    _BARE_LOGIN: (
        r"@(?:sha\d+:|(?:v?\d+(?:\.\d+){0,2}|main|master|latest)\W*$"
        rf"|\S*{_EXTENSION}\W*$)"
        r"|^\W?(?:host|krbtgt|HTTP|afs|nfs|condor)/|mailto:|[/:]slot[\d_]+@|://.*@"
    ),
    _AFTER_PASSWORD: _ENDS_IN_PROSE,
    _LABELLED: _ENDS_IN_PROSE,
    # A port, a count, another option, a path, a file or a placeholder in a usage message.
    _P_OPTION: (
        r"""-p[ ='",]+(?:\d{1,5}(?::\d+)?|[a-z]+/[a-z/]*|[A-Z_]+\]|\$\{?[A-Z_]+"""
        rf"|[\w./-]+{_EXTENSION})\W*$"
        rf"""|-p[ ='",]+(?:--?[a-z]|\.{{0,2}}/|~/|<)|{_ENDS_IN_PROSE[4:]}"""
    ),
}
_COMMAND_LENGTH = 100  # how far before an option its command is looked for
# The command before a `-p` that does not give a password.
_P_IS_NO_PASSWORD = re.compile(
    r"\b(?:mkdir|rmdir|cp|scp|ssh|rsync|tar|install|mktemp|ps|time|xrdcp|gfal-mkdir|sbatch|srun"
    r"|salloc|conda|mamba|virtualenv|pytest|psql|pg_dump|tabix|blastall|bwa|unzip)\b"
    r"""(?:(?!\s-[uU]\s)[^;&|:]){0,80}$"""
)
# In each pattern, group 1 stays, the rest is masked, and a group 2 stays after it.
_SECRETS = (
    # HTCondor quotes a job's arguments and environment when it cannot start it.
    r"(?i)(\bwith (?:arguments|args|environment):? )(?:.*(: +\(errno=|: +glexec )|.*)",
    r"(?i)(\b(?:arguments|args|environment|env) ?= ?).+",
    r"(\bCommand )(?:'\[.*\]'|'.*')( (?:returned non-zero|died with|timed out))",
    r"(\bunrecognized arguments: --?[\w-]+[ =]).+",
    r"(\bunrecognized arguments: )[^-].*",
    r"(\(core dumped\) +\S+ |: line \d+: +\d+ [A-Z][A-Za-z ]+?  +[^\s(]\S* ).+",
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----).*",
    r"(<[^<>\s]+>#\d+#\d+#)\S+",  # a claim id
    _SPACED_LOGIN,
    _URL_LOGIN,
    _BARE_LOGIN,
    rf"""(\b[A-Za-z][\w+.-]*://[^\s?"']*\?){_URL_REST}""",  # a signed URL
    rf"""((?:/[^\s?"'<>]*|\.[a-z]\w*)\?)[\w.%-]+={_URL_REST}""",  # one without its scheme
    # Whoever has the path of a webhook can post to it.
    r"(\bhooks\.slack\.com/|/api/(?:v\d+/)?webhooks/|/webhookb2/|/with/key/|hc-ping\.com/)[\w/@-]{16,}",
    r"((?:https?://[^\s/]+|url: )\S*/(?:web)?hooks?/)[\w/-]{20,}",
    r"(/services/)T[A-Z0-9]+/B[A-Z0-9]+/\w+",
    r"(/bot|\b)\d{8,10}:AA[\w-]{30,}",
    r"""(?i)(\b(?:authorization|(?:set-)?cookie)["']?[:=] *["']?(?:[a-z]+ )?)[^\s"']{8,}""",
    r"(?i)(\bbearer(?: +|%20))[\w.~+/=%:-]*[\d_.=-][\w.~+/=%:-]*",
    rf"""(?i)({_SECRET_NAME}["']? *(?:=>?|:=) *){_VALUE}""",
    rf"""(?i)({_SECRET_NAME}["'] *: *){_VALUE}""",
    _LABELLED,
    _AFTER_PASSWORD,
    rf"""(?i)(\b(?:{_PASSWORD}|secret|api key) +)(?:"[^"]{{4,}}"|'[^']{{4,}}')""",
    rf"(?i)(<\w*(?:{_PASSWORD}|secret|token)>)[^<]+",
    rf"""(?i)(["']--?[\w-]*{_SECRET_NAME}["'], *){_VALUE}""",
    # After these words, prose is more common than a secret, which has a digit or is long.
    rf"""(?i)({_SECRET_NAME}(?::| is)? +["']?)"""
    rf"""(?:[\w.+=-]{{3,}}\d|\d[a-z]|[\w+=-]{{24}})[^\s"']{{3,}}""",
    rf"(?i)((?:^|\s)--?[\w-]*{_SECRET_NAME} +){_VALUE}",
    r"""((?:^|\s)(?:-u|--user|--proxy-user)[ =]*["'][^\s:]+:)[^"']+""",
    r"""((?:^|\s)(?:-u|--user|--proxy-user)[ =]*[^\s:"']+:)(?:"[^"]*"|'[^']*'|\S+)""",
    r"(\b(?:mysql\w*|mariadb|sshpass|7za?|(?:un)?rar|login)\b.*? -p ?)\S+",
    r"(\b(?:redis-cli\b.*? -a|ldap[a-z]+\b.*? -w|(?:sqlcmd|bcp|zip|unzip)\b.*? -P) +)\S+",
    r"(?i)(\bcredentials +[\w.@-]+:)[^\s/:]\S*",
    r"(\s-pass(?:in|out)? +pass:|\bsmbclient\b.*? -U ?[^\s%]+%)\S+",
    _P_OPTION,
    r"(\s-p)[A-Za-z]{3,}[\d!@#$%]\S*",  # with no digit it is a long option, such as -pool
    r"(\b(?:sqlplus|sqlldr|expdp|impdp)(?: +-\w+)* +\w+/)[^\s@]+",
    r"(\blftp\b.*? -u +[^\s,]+,)\S+",
    r"""(?i)(auth ?=? ?\(["'][^"']*["'], *)(?:"[^"]*"|'[^']*')""",
    r"(\bBasic )(?:[A-Za-z0-9+/]{4}){2,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)",
    rf"(?i)(\b{_PASSWORD} +)[^\s(]*[\d!@#$%]\S*",
    r"(?i)(\b(?:with|using) (?:token|secret) +)\w*\d\S{0,4}[A-Za-z]\S*",
    r"()\beyJ[\w-]{6,}(?:\.[\w-]*){0,4}",  # a JSON Web Token
    r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"()\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|[sr]k_live_|sk-|AIza|ya29\.|pypi-|npm_"
    r"|MDAx)[\w.-]{20,}",
)


@cache
def _all_secrets() -> Any:
    import re2

    any_secret = re2.Set.SearchSet()
    for pattern in (*_SECRETS, plain_passwords.HINT):
        any_secret.Add(pattern.encode())
    any_secret.Compile()
    return any_secret


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode())


def excerpt(text: str) -> str:
    """The text as one printable line, with secrets masked. A long one loses its middle."""
    return _shortened(masked(text))


def name_excerpt(name: str) -> str:
    """The same for what is known to be the name of a file, a job or a type, and may look random."""
    return _shortened(_masked_by_context(name))


def _shortened(line: str) -> str:
    if len(line) <= MAX_EXCERPT:
        return line
    half = MAX_EXCERPT // 2
    return f"{line[: half - 3]} ... {line[2 - half :]}"


@lru_cache(256)
def masked(text: str) -> str:
    return hide_random_strings(_masked_by_context(text), MASK)


@lru_cache(256)
def _masked_by_context(text: str) -> str:
    line = " ".join(text[:MAX_MASKED].splitlines()).replace("\t", " ")
    data = escape_bytes(line).encode(errors="replace")
    found = sorted(_all_secrets().Match(data) or ())
    if found and found[-1] == len(_SECRETS):  # first, because the others mask only one word
        found.pop()
        data = plain_passwords.hide(" ".join(data.decode().split()), MASK).encode()
    for index in found:
        pattern = _SECRETS[index]
        data, count = _compiled(pattern).subn(partial(_hide, pattern), data, MAX_SECRETS)
        if count == MAX_SECRETS:
            return MASK
    return printable(" ".join(data.decode(errors="replace").split()))


def _hide(pattern: str, found: Any) -> bytes:
    whole: bytes = found[0]
    if pattern in _HARMLESS and _compiled(_HARMLESS[pattern]).search(whole):
        return whole
    if pattern == _P_OPTION:
        command = found.string[max(found.start() - _COMMAND_LENGTH, 0) : found.start()]
        if _P_IS_NO_PASSWORD.search(command.decode(errors="replace")):
            return whole
    before, *after = found.groups(b"")
    return b"".join([before, MASK.encode(), *after])
