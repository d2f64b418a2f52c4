"""An interval is worded no more exactly than it is known."""

from datetime import datetime, timedelta
from itertools import combinations

import pytest

from condorwatch.schema.forecast import (
    BRIEF_WIDTH,
    Finish,
    describe_finish,
    describe_finish_briefly,
)

MONDAY = datetime.fromisoformat("2026-03-02T09:00+01:00")


def finish(earliest, latest):
    hours = (earliest + latest) / 2, earliest, latest
    return Finish(*(MONDAY + timedelta(hours=each) for each in hours))


@pytest.mark.parametrize(
    ("earliest", "latest", "words"),
    [
        (0, 0.1, "within 6 min"),
        (0.48, 0.52, "in about 30 min"),
        (0, 3, "between now and 12:00"),
        (13, 18, "between 22:00 and tomorrow 03:00"),
        (23, 25, "about tomorrow 09:00"),
        (40, 60, "some time on Wednesday"),
        (5, 300, "between this afternoon and 14 Mar"),
    ],
)
def test_words(earliest, latest, words):
    assert describe_finish(finish(earliest, latest), MONDAY) == words


def test_every_brief_wording_fits_its_cell():
    for hours in combinations([0, 0.2, 1, 4, 14, 16, 25, 36, 44, 70, 200, 9000, 20_000], 2):
        assert len(describe_finish_briefly(finish(*hours), MONDAY)) <= BRIEF_WIDTH
