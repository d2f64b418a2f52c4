"""Finds passwords that are plain words, as in "password hunter rejected".

Any word could be a password, so what follows the label is kept only if it is known to be prose.
"""

import re
from typing import Final

MOST_WORDS: Final = 6  # of a passphrase

_PROSE: Final = frozenset(
    """a about after again against all already also an and any are as at be because been before
    being both but by can cannot could did do does during either else for from given had has have
    here how if in instead into is it may might must neither never no nor not now of on once only or
    over per shall should since so still than that the then there this through to too twice under
    unless until upon use using via was were when where which while will with within without would
    yes yet you your correctly immediately incorrectly successfully
    absent ago bad blank correct does empty false incorrect invalid long mandatory missing necessary
    none null ok okay optional present set short true unavailable unknown unset valid weak wrong
    appears contain differ end exceed exist expire fail found include lack look matches
    meet needs read requires seems sent starts taken try violates written
    access aging argument attempt attribute auth authentication authorization cache callback change
    check combination complexity configuration confirmation connection data database decryption
    dialog digest encoding encryption entry env environment error exchange expiration expiry failure
    field file flag format grant hash hashes hashing helper history input key length lifetime line
    list login lookup manager match method mismatch mode name option packet pair parameter part
    please plugin policy prompt protection provider quality recovery refresh request requirement
    reset response retry rule salt scheme server service setting size store strength string support
    text timeout token type update user username validation value variable verification verifier
    warning
    """.split()  # noqa: SIM905
)
# A participle, a contraction, and what begins a remark, an option, a path or a mask.
_PROSE_FORM: Final = re.compile(r"[a-z-]{3,}ed$|[a-z]+n['\u2019]t$|[(\[<{/*\"'-]|\W*$|\w+=")
_WORDS: Final = rf"(?=((?:\S{{1,99}} ){{0,{MOST_WORDS - 1}}}\S{{1,99}}))"
_LABEL: Final = re.compile(
    r"(?:(?<!etc/)pass(?:word|wd|phrase|code)|\b(?:with|using) pass)"
    r"(?: (?:for|of) (?:user )?\S{1,99}?(?=: | is | was ))?"
    rf"(?::| [-=]>|(?: is| was)?(?: (?:set|changed|reset) to)?) (?:[(\[<](?=\w+[)\]>]))?{_WORDS}",
    re.IGNORECASE,
)
# These labels have other meanings too, so they count only if the word after them was turned down.
_TURNED_DOWN: Final = re.compile(
    r"\b(?:secret|api[ _-]?key|pwd?|pin|credential|token) (?=(\S+) (?:is |was )?"
    r"(?:rejected|refused|not accepted|incorrect|wrong|invalid|not valid)\b)",
    re.IGNORECASE,
)
# Finds every line that those two can match, as part of the mask's one search.
HINT: Final = (
    r"(?i)pass(?:word|wd|phrase|code)|(?:with|using) pass "
    r"|(?:secret|key|pwd?|pin|credential|token) \S+ (?:is |was )?(?:re|not |in|wrong)"
)


def hide(line: str, mask: str) -> str:
    """Replaces the words between a label and the next prose. Words must be one space apart."""
    for label in (_LABEL, _TURNED_DOWN):
        kept, end = [], 0
        for found in label.finditer(line):
            if found.end() >= end and (password := _password_in(found[1])):
                kept += [line[end : found.end()], mask]
                end = found.end() + len(password)
        line = "".join([*kept, line[end:]])
    return line


def _password_in(text: str) -> str:
    words = []
    for word in text.split(" "):
        bare = word.rstrip(".,;:)]>'\"")
        if _is_prose(bare.lower().rstrip("!?").partition("--")[0]):
            break
        words.append(bare)
        if bare != word:
            break
    return " ".join(words)


def _is_prose(word: str) -> bool:
    return word in _PROSE or word.removesuffix("s") in _PROSE or bool(_PROSE_FORM.match(word))
