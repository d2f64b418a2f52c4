"""Reduces a line to what stays the same from one job to the next."""

import re
from zlib import crc32

from condorwatch.producers.masking import masked

MAX_WORDS = 16  # what comes later in a long message is mostly its data

_QUOTED = re.compile(r"""(?<!\w)(?:'[^']*+'|"[^"]*+"|`[^'`]*+['`]|\u2018[^\u2019]*+\u2019)""")
_TOKEN = re.compile(r"[^\s:;,=()\[\]{}<>]++")
_VARYING = re.compile(
    r"[/\\@]|\d(?!\w*(?:Error|Exception)$)|\.[a-z]{1,7}\.?$|^\W*$|^[a-f]{6,}$"
    r"|^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec|[AP]M)$"
)
# A status, and a count of zero, say whether something went well.
_NUMBER = re.compile(r"((?:status|code|errno|error|http\S*)\W{1,3}\d{1,3}\b| 0$| 0 )|\d+", re.I)


def shape_of(line: str) -> str:
    """A checksum of an error's own words. It is masked first, so that no secret affects it.

    >>> shape_of("KeyError: 'chrM' in /data/a7.bam") == shape_of("KeyError: 'chrX' in b.bam")
    True
    """
    tokens = _TOKEN.findall(_QUOTED.sub(" ", masked(line)))
    words = [token for token in tokens if not _VARYING.search(token)]
    return f"{crc32(' '.join(words[:MAX_WORDS]).encode(errors='replace')):08x}"


def without_numbers(line: str) -> str:
    """The line without its timestamps, process ids and counts.

    >>> without_numbers("10:02:07 task 12 ended with status 3")
    ':: task ended with status 3'
    """
    return " ".join(_NUMBER.sub(r"\1", line.rstrip()).split())
