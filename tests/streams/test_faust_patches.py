"""What Faust does without our patches. When one of these fails, that patch may go."""

import asyncio
import inspect
from unittest.mock import AsyncMock, Mock

import aiokafka
import faust
import pytest
from faust.transport.drivers import aiokafka as stock
from faust.types import TP

WHERE = TP("transitions", 0)


@pytest.fixture
def runner():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def app(runner, tmp_path):
    """An unpatched app that is never started, so it connects to nothing."""
    app = faust.App("stock", store="memory://", datadir=tmp_path / "data", loop=runner.get_loop())
    app.finalize()
    return app


def test_each_record_is_a_message(app):
    assert list(app.consumer.scheduler.iterate({WHERE: ["a", "b"]})) == [(WHERE, "a"), (WHERE, "b")]


def test_the_fetch_wait_is_fixed():
    assert "fetch_max_wait_ms=1500" in inspect.getsource(stock.AIOKafkaConsumerThread)


def test_a_seek_does_not_wait_for_a_fetch(app, runner):
    async def seek_during_a_fetch():
        fetch = asyncio.create_task(app.consumer._getmany({WHERE}, 60))
        await asyncio.sleep(0)
        await asyncio.wait_for(app.consumer.seek_wait({WHERE: 0}), 5)
        return fetch.cancel()

    app.consumer._thread = Mock(getmany=lambda *_: asyncio.sleep(60), seek_wait=AsyncMock())
    assert runner.run(seek_during_a_fetch())


def test_a_partition_that_is_not_fetched_is_an_error(app, caplog):
    thread = app.consumer._thread
    thread._consumer = Mock()
    assignment = thread._consumer._fetcher._subscriptions.subscription.assignment
    assignment.state_value.return_value = Mock(paused=True, timestamp=None)
    thread.time_started = 0
    app.consumer.verify_event_path(3600, WHERE)
    assert [record.levelname for record in caplog.records] == ["ERROR"]


def test_the_producer_is_not_idempotent(app):
    settings = app.producer._settings_default() | app.producer._settings_extra()
    assert "enable_idempotence" not in settings


def test_tables_in_memory_get_directories(app):
    app.Table("checkpoints")
    app._create_directories()
    assert app.conf.tabledir.is_dir()
    assert "self._create_directories()" in inspect.getsource(faust.App.on_first_start)


def test_a_commit_passes_an_unacknowledged_record(app):
    app.consumer._committed_offset[WHERE] = 3
    app.consumer._acked[WHERE] = [4, 5]
    assert app.consumer._new_offset(WHERE) == 6


def test_there_is_no_way_to_only_leave_the_group():
    names = dir(stock.Consumer) + dir(aiokafka.AIOKafkaConsumer)
    assert not [name for name in names if "leave" in name and not name.startswith("_")]
