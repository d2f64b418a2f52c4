import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from condorwatch.producers.formats.timestamps import TimestampParser

CHICAGO = ZoneInfo("America/Chicago")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("timestamp", "expected"),
    [
        ("03/02 10:14:07", "2024-03-02 16:14:07"),
        ("03/02 10:14:07Z", "2024-03-02 10:14:07"),
        ("03/02/19 10:14:07", "2019-03-02 16:14:07"),
        ("3/2/19 10:14:07.250", "2019-03-02 16:14:07.250"),
        ("2024-03-02 10:14:07", "2024-03-02 16:14:07"),
        ("2024-03-02T10:14:07.651", "2024-03-02 16:14:07.651"),
        ("2024-03-02 10:14:07.5Z", "2024-03-02 10:14:07.500"),
        ("2024-03-02T10:14:07+02:00", "2024-03-02 08:14:07"),
        ("2024-03-02T10:14:07-0330", "2024-03-02 13:44:07"),
        ("1709374447", "2024-03-02 10:14:07"),
        ("02/29 00:00:00", "2024-02-29 06:00:00"),
    ],
)
def test_every_form(timestamp, expected):
    parser = TimestampParser(CHICAGO, utc("2024-06-01"))
    assert [parser.parse(timestamp.encode()) for _ in "12"] == [
        pytest.approx(utc(expected), abs=1e-4)
    ] * 2


@pytest.mark.parametrize(
    "text", [b"", b"13/45 10:00:00", b"2024-03-02 10:14:nan", b"0000-01-01 10:14:00"]
)
def test_an_invalid_timestamp_is_refused(text):
    parser = TimestampParser(UTC, utc("2024-06-01"))
    parser.parse(b"2024-03-02 10:14:07")
    with pytest.raises(ValueError):
        parser.parse(text)


def test_one_minute_may_be_written_in_two_zones():
    parser = TimestampParser(CHICAGO, utc("2024-06-01"))
    times = [parser.parse(b"2024-03-02 10:14:07" + zone) for zone in (b"", b"Z", b"")]
    assert [each - times[1] for each in times] == [6 * 3600, 0, 6 * 3600]


def test_the_repeated_hour_is_passed_twice():
    parser = TimestampParser(CHICAGO, utc("2024-12-01"))
    clock = ["00:50", "01:10", "01:09", "01:50", "01:10", "01:50", "02:10"]
    times = [parser.parse(f"2024-11-03 {each}:00".encode()) for each in clock]
    assert [(each - times[0]) / 60 for each in times] == [0, 20, 19, 60, 80, 120, 140]


def test_a_lone_event_seen_live_falls_in_the_right_pass():
    parser = TimestampParser(CHICAGO, utc("2024-11-03 05:50"))
    parser.parse(b"2024-11-03 00:50:00")
    parser.expect(utc("2024-11-03 07:29:59"), utc("2024-11-03 07:30:01"))
    assert parser.parse(b"2024-11-03 01:30:00") == utc("2024-11-03 07:30")


def test_new_year_and_a_step_back_without_years():
    parser = TimestampParser(UTC, utc("2024-01-20"))
    dates = ["12/31", "01/01", "12/29", "01/19"]
    times = [parser.parse(f"{each} 00:00:00".encode()) for each in dates]
    assert times == [utc(each) for each in ("2023-12-31", "2024-01-01", "2023-12-29", "2024-01-19")]


def test_timestamps_from_the_future_are_clamped():
    parser = TimestampParser(UTC, utc("2024-06-01"))
    before = parser.parse(b"2024-03-02 10:14:07")
    assert parser.parse(b"2099-01-01 00:00:00") == before
    soon = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 7200))
    assert time.time() - 60 < parser.parse(soon.encode()) <= time.time()
    assert parser.future == 2
