"""What the queue tells of a job that stays held, or whose ad is from before a step of the clock."""

import json
import time

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Event
from condorwatch.settings.detection import DetectionSettings
from tests.producers.schedd.test_saved_listing import ad, alone
from tests.support.lines import NOON
from tests.support.log_writing import START, event, scan, write

HELD = {"status": 5, "HoldReasonCode": 13, "HoldReason": "Transfer input files failure"}


def test_a_hold_is_confirmed_hourly(tmp_path):
    times = [10, 3000, 3700, 4000, 100 * 86400]
    told = alone(tmp_path, *[ad(time=each, EnteredCurrentStatus=NOON, **HELD) for each in times])
    _, hold, *confirmations = told
    assert hold.event == Event.HELD
    assert [each.time - NOON for each in confirmations] == [3700, 100 * 86400]
    for each in confirmations:
        assert (each.event, each.job, each.detail) == (Event.OBSERVED, "7.0", {"held": True})
        assert (each.code, each.diagnosis) == (13, hold.diagnosis)


def test_a_hold_with_a_timestamp_from_the_future_is_told_once(tmp_path):
    ads = [ad(time=each, EnteredCurrentStatus=NOON + 600, **HELD) for each in (5, 10, 15)]
    assert [each.event for each in alone(tmp_path, *ads)] == [Event.SUBMITTED, Event.HELD]


def test_a_listing_from_the_future_does_not_move_the_clock_past_the_present(tmp_path):
    told = alone(tmp_path, ad(time=time.time() + 240 - NOON, EnteredCurrentStatus=NOON, **HELD))
    assert time.time() - 60 < told[-1].time <= time.time()


def test_a_job_that_the_queue_shows_as_held_for_100_days_has_an_open_alert(tmp_path):
    log = event("submit", "7.0", NOON - START) + event("hold", "7.0", NOON - START)
    listed = ad(time=100 * 86400, EnteredCurrentStatus=NOON, **HELD)
    write(tmp_path, {"job.log": log, "queue.json": json.dumps([listed])})
    records = Engine("ap1", DetectionSettings()).process(scan(tmp_path))
    newest = {each.id: each for each in records}.values()
    assert [each.kind for each in newest if each.status == "firing"] == ["job_held"]
