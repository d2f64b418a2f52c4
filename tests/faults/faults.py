"""The faults. Each leaves its processes running again. Those of different lanes overlap."""

import os
import resource
import shutil
import signal
import time
from collections import Counter
from contextlib import contextmanager

from kafka.errors import KafkaError

from condorwatch.broker import clients
from condorwatch.broker.topics import ensure_topics
from condorwatch.errors import CondorwatchError
from condorwatch.schema.transitions import Event, Transition, encode_batch
from tests.faults.rigged import ARM_DEATH, ARM_FREEZE
from tests.support.deployment import fetch, partitions_of

EXPELLED_S = 8  # the workers' sessions last 6 s
UNHEALTHY_S = 60


def _busy_worker(rig, chance):
    """Takes out of the pool one that has a source, and sees that another remains."""
    while len(rig.workers) < 2:
        rig.start_worker()
    for worker in rig.workers:
        assert worker.poll() is None, worker.output
    busy = rig.wait(lambda: [each for each in rig.workers if partitions_of(each)])
    worker = chance.choice(busy)
    rig.workers.remove(worker)
    return worker


def kill_worker(rig, chance):
    _busy_worker(rig, chance).kill()
    rig.await_takeover(time.monotonic(), rig.broker_faults)


def _strike(rig, worker, arm, struck):
    """A worker that starts again forgets that it was armed, and has no handler for a moment."""

    def try_again():
        if worker.output.rfind("Working on") > worker.output.rfind("Starting again"):
            worker.send_signal(arm)
            time.sleep(1)
        return struck()

    rig.wait(try_again)


def kill_worker_in_mid_checkpoint(rig, chance):
    worker = _busy_worker(rig, chance)
    _strike(rig, worker, ARM_DEATH, lambda: worker.poll() is not None)
    rig.await_takeover(time.monotonic() - 1, rig.broker_faults)


def freeze_worker(rig, chance):
    worker = _busy_worker(rig, chance)
    worker.send_signal(signal.SIGSTOP)
    _thaw(rig, worker, chance)


def freeze_worker_in_mid_checkpoint(rig, chance):
    worker = _busy_worker(rig, chance)
    stopped = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
    _strike(rig, worker, ARM_FREEZE, lambda: os.waitid(os.P_PID, worker.pid, stopped))
    _thaw(rig, worker, chance)


def _thaw(rig, worker, chance):
    joined = worker.output.count("Working on")
    time.sleep(EXPELLED_S + chance.random())
    worker.send_signal(signal.SIGCONT)
    rig.wait(lambda: worker.output.count("Working on") > joined)
    rig.workers.append(worker)


def add_worker(rig, chance):
    if len(rig.workers) > 2:
        stop_worker(rig, chance)
    rig.start_worker()


def stop_worker(rig, chance):
    worker = _busy_worker(rig, chance)
    # One that is just starting afresh has no handler for a moment.
    assert worker.stop() == 0 or "Starting again" in worker.output, worker.output


def compact_changelog_after_crash(rig, chance):
    while rig.workers:
        rig.workers.pop().kill()
    deployment = rig.deployment

    def compacted():
        # The open segment is left alone, so each look pushes the older records out of it.
        try:
            with clients.producer(deployment.kafka) as producer:
                for number in range(deployment.kafka.partitions):
                    producer.send(deployment.topics.checkpoints, None, b"roll", partition=number)
            keys = Counter(each.key for each in deployment.read(deployment.topics.checkpoints))
        except (CondorwatchError, KafkaError):  # an outage
            return False
        return all(copies == 1 for key, copies in keys.items() if key != b"roll")

    rig.wait(compacted)
    rig.start_worker()


def remake_alerts_topic(rig, chance):
    """The workers stand still meanwhile, so that the trial knows every record that is deleted."""
    deployment = rig.deployment

    with rig.brokers_in_use:
        for worker in rig.workers:
            worker.send_signal(signal.SIGSTOP)
        time.sleep(1)  # for the records that were under way
        rig.deleted_alerts += deployment.alert_records()
        with clients.admin(deployment.kafka) as admin:
            admin.delete_topics([deployment.topics.alerts])
        time.sleep(1)
        ensure_topics(deployment.kafka, deployment.topics.alerts)
    for worker in rig.workers:
        worker.send_signal(signal.SIGCONT)
    time.sleep(5)


def fill_notifier_disk(rig, chance):
    """With a file size limit of 0, every write to a file fails, as it does on a full disk."""
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(rig.notifier.pid, resource.RLIMIT_FSIZE, (0, unlimited))
    time.sleep(chance.uniform(10, 20))
    assert rig.notifier.poll() is None, rig.notifier.output
    resource.prlimit(rig.notifier.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))


def _step_clock(rig, chance, node, ahead):
    """The shipper and the timestamps in the node's logs see the step alike."""
    rig.wait(lambda: "Shipping as" in rig.shippers[node.name].output)
    time.sleep(chance.uniform(1, 3))
    node.clock.set(ahead)
    time.sleep(chance.uniform(3, 8))
    node.clock.set(0)


def step_clock_ahead(rig, chance, node):
    _step_clock(rig, chance, node, chance.choice([240, 7200, 60 * 86400]))


def step_clock_back(rig, chance, node):
    _step_clock(rig, chance, node, -chance.choice([600, 7200]))


@contextmanager
def _shipper_down(rig, node, chance):
    """It saves its offsets every 2 s, so a kill falls between a send and its save."""
    shipper = rig.shippers[node.name]
    rig.wait(lambda: "Shipping as" in shipper.output or shipper.poll() is not None)
    time.sleep(chance.uniform(1, 4))
    assert shipper.poll() is None, shipper.output
    shipper.kill()
    shipper.wait()
    yield
    time.sleep(chance.random())
    rig.start_shipper(node)


def _state_files(rig, node):
    return list(rig.state_of(node).glob("ship/*.json"))


def kill_shipper(rig, chance, node):
    with _shipper_down(rig, node, chance):
        pass


def delete_shipper_state(rig, chance, node):
    with _shipper_down(rig, node, chance):
        shutil.rmtree(rig.state_of(node), ignore_errors=True)


def cut_shipper_state(rig, chance, node):
    rig.wait(lambda: _state_files(rig, node))
    with _shipper_down(rig, node, chance):
        for file in _state_files(rig, node):
            os.truncate(file, chance.randrange(file.stat().st_size + 1))


def fill_shipper_disk(rig, chance, node):
    [state] = rig.wait(lambda: _state_files(rig, node))
    with _shipper_down(rig, node, chance):
        draft = state.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.symlink_to("/dev/full")
    rig.wait(lambda: "No space left" in rig.shippers[node.name].output)
    with _shipper_down(rig, node, chance):
        draft.unlink()


def rotate_log(rig, chance, node):
    with _shipper_down(rig, node, chance):
        rig.wait(node.shared_log.exists)
        time.sleep(1)  # so that the old file has events that were not shipped
        with node.writing:
            node.shared_log.rename(f"{node.shared_log}.{time.strftime('%Y%m%dT%H%M%S')}")


def _destroy_log(rig, chance, node, destroy):
    """What nobody has read cannot be recovered from a file that is gone, so this waits for it."""
    rig.wait(node.shared_log.exists)
    time.sleep(chance.uniform(1, 3))
    with node.writing:
        rig.wait(lambda: rig.is_shipped(node))
        rig.shippers[node.name].kill()
        rig.shippers[node.name].wait()
        destroy(node.shared_log)
    time.sleep(chance.uniform(0.3, 1))
    rig.start_shipper(node)


def truncate_log(rig, chance, node):
    _destroy_log(rig, chance, node, lambda log: os.truncate(log, 0))


def replace_log(rig, chance, node):
    def replace(log):
        log.with_name("new").touch()
        log.with_name("new").replace(log)

    _destroy_log(rig, chance, node, replace)


def delete_log(rig, chance, node):
    _destroy_log(rig, chance, node, os.unlink)


def _send(rig, source, value):
    def sent():
        try:
            return rig.deployment.send(source, value)
        except Exception:  # an outage
            return None

    rig.wait(sent)
    time.sleep(1)


def send_junk(rig, chance):
    _send(rig, chance.choice(rig.nodes).name, chance.randbytes(200))


def send_wrong_types(rig, chance):
    name = chance.choice(rig.nodes).name
    _send(rig, name, b'{"schema":1,"source":"%b","transitions":[{"time":"noon"}]}' % name.encode())


def send_stamp_of_2099(rig, chance):
    name = chance.choice(rig.nodes).name
    _send(rig, name, encode_batch(name, [Transition(4_070_908_800, Event.TICK)]))


def send_newer_schema(rig, chance):
    _send(rig, f"upgraded{chance.randrange(1000)}", b'{"schema": 2, "events": {}}')


def submit_200_000_jobs(rig, chance):
    rig.nodes[0].submit_giant(200_000)


@contextmanager
def _brokers_down(rig, *ports):
    with rig.brokers_in_use:
        rig.broker_faults += 1
        rig.cluster.kill(*ports)
        yield
        rig.cluster.start(*ports)
        time.sleep(15 if len(rig.cluster.ports) > 1 else 0)  # for the copies to catch up
        rig.broker_faults += 1


def stop_all_brokers(rig, chance, seconds):
    with _brokers_down(rig):
        time.sleep(seconds)
        if seconds > UNHEALTHY_S:
            assert all(fetch(each, "/healthz")[0] != 200 for each in list(rig.workers))


def kill_one_broker(rig, chance):
    with _brokers_down(rig, chance.choice(rig.cluster.ports)):
        time.sleep(chance.uniform(5, 20))


OF_WORKERS = [
    kill_worker,
    kill_worker_in_mid_checkpoint,
    freeze_worker,
    freeze_worker_in_mid_checkpoint,
    add_worker,
    stop_worker,
    compact_changelog_after_crash,
    remake_alerts_topic,
]
OF_SHIPPERS = [
    kill_shipper,
    delete_shipper_state,
    cut_shipper_state,
    fill_shipper_disk,
    rotate_log,
    truncate_log,
    replace_log,
    delete_log,
    step_clock_ahead,
    step_clock_back,
]
OF_RECORDS = [send_junk, send_wrong_types, send_stamp_of_2099, send_newer_schema]
