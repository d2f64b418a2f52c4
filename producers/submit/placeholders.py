"""Private-use characters that stand for macros, to show where each lands in an expanded path."""

import re
from collections.abc import Iterable
from typing import Final

FIRST_MARK: Final = 0xF0000
MOST_MARKS: Final = 255
MARK: Final = re.compile("([\U000f0000-\U000f00ff])")


def marks_for(names: Iterable[str]) -> dict[str, str]:
    return {name: chr(FIRST_MARK + n) for n, name in enumerate(names)}
