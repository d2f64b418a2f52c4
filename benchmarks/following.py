"""The commands that follow logs: catching up, and then at rest."""

import os
import resource
import shutil
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import megabytes, prepared, process_seconds, row, table, until_at_rest
from benchmarks.reading import EVENTS
from benchmarks.worker import deployed
from condorwatch.broker.reader import TopicReader
from condorwatch.schema.transitions import Event, decode_batch
from tests.support.pool import started_pool
from tests.support.processes import Spawner, wait_until

LOGS = 10_000
HISTORY_ADS = 20_000
REST_S = 30
FULL_QUERIES_S = 180  # long enough for two queries of the whole queue
NEVER_STARTS = "executable = /bin/true\nlog = $(Process).log\nrequirements = Memory < 0\n"
COLUMNS = ("Program", "CPU seconds to catch up", "Share of a core at rest", "MB at rest", "Peak MB")


def queued_logs(folder: Path, size: int) -> None:
    inputs.small_logs(folder, size, ended=False)


def _few_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def _children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def _report(name: str, pid: int, rest_s: float = REST_S) -> None:
    """A row for the process, and one for each child that it has from start to end."""
    until_at_rest(pid)
    caught_up = {each: process_seconds(each) for each in [pid, *_children(pid)]}
    time.sleep(REST_S)
    began = {each: process_seconds(each) for each in [pid, *_children(pid)] if each in caught_up}
    time.sleep(rest_s)
    for each in filter(began.__contains__, [pid, *_children(pid)]):
        share = (process_seconds(each) - began[each]) / rest_s
        sizes = (f"{megabytes(each, peak):.0f}" for peak in (False, True))
        row(name if each == pid else "Its child", f"{caught_up[each]:.1f}", f"{share:.1%}", *sizes)


def watch() -> None:
    table("Watching", *COLUMNS)
    for name, logs in (
        (f"{EVENTS:,} events", prepared(inputs.clusters, EVENTS)),
        (f"{LOGS:,} live logs", prepared(queued_logs, LOGS)),
    ):
        with tempfile.TemporaryDirectory() as folder, closing(Spawner(Path(folder))) as spawn:
            _report(f"`watch`, {name}", spawn("watch", logs).pid)


def idle_shipper(brokers: str) -> None:
    logs = prepared(queued_logs, LOGS)
    table(f"{LOGS:,} live logs, with 1,024 descriptors", *COLUMNS)
    with deployed(brokers) as (deployment, spawn, _):
        _report("`ship`", spawn("ship", logs, *deployment.options, preexec_fn=_few_descriptors).pid)


def _await_submissions(deployment, count: int) -> None:
    with TopicReader(deployment.kafka, deployment.topics.transitions) as reader:
        records = reader.backlog()
        while count > 0:
            for record in records:
                transitions = decode_batch(record.value).transitions
                count -= sum(each.event == Event.SUBMITTED for each in transitions)
            records = reader.poll()


def discovery(brokers: str) -> None:
    table(f"Discovery of {LOGS:,} queued jobs, each with its own log", *COLUMNS)
    if os.geteuid():
        row("Not measured: a pool needs root")
        return
    with started_pool() as pool, deployed(brokers) as (deployment, spawn, _):
        folder = pool.folder({"job.sub": f"{NEVER_STARTS}queue {LOGS}\n"})
        try:
            pool.run("condor_submit", "job.sub", cwd=folder)
            env = pool.env | {"CONDORWATCH_DISCOVERY_LOOK_BACK": "0"}
            pid = spawn("ship", *deployment.options, env=env, preexec_fn=_few_descriptors).pid
            _await_submissions(deployment, LOGS)  # it also rests while it waits for the schedd
            _report("`ship`", pid, rest_s=FULL_QUERIES_S)
        finally:
            pool.clear(folder)
            queued = ("condor_q", "-constraint", f'Iwd == "{folder}"', "-limit", "1", "-af", "Iwd")
            wait_until(lambda: not pool.run(*queued), 300, interval=2)  # or they slow the next part
            shutil.rmtree(folder)


def _history(folder: Path, size: int) -> None:
    """Bob's cluster of `size` jobs, which has just ended. Each job has a log of its own."""
    now = int(time.time())
    padding = "".join(f"Unread{number} = {number}\n" for number in range(100))  # as in a real ad
    with (folder / "history").open("w") as history:
        for proc in range(size):
            end = now - 1200 + 1000 * proc // size
            job = inputs.Job(10**6, proc, None, "align", now - 1800, end - 300, end, proc % 99, 0)
            inputs.write_log(folder / f"{proc}.log", [job])
            history.write(
                f'ClusterId = {job.cluster}\nProcId = {proc}\nJobStatus = 4\nOwner = "bob"\n'
                f'Iwd = "{folder}"\nUserLog = "{proc}.log"\nCmd = "align"\nExitCode = 0\n'
                f"QDate = {job.submit}\nJobCurrentStartDate = {job.start}\nNumJobStarts = 1\n"
                f"EnteredCurrentStatus = {end}\n{padding}*** ClusterId = {job.cluster}\n"
            )


def _write_probes(log: Path, written: list[float], stop: threading.Event) -> None:
    job = log.read_text().split()[1]
    while not stop.wait(0.2):
        timestamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
        written.append(time.monotonic())
        with log.open("a") as file:
            file.write(f"011 {job} {timestamp} Job was unsuspended.\n...\n")


def _probe_delays(deployment, log: Path, ended_jobs: int) -> list[float]:
    """How long each new event of `log` takes to reach Kafka, until the ended jobs are there."""
    written, delays, stop = [], [], threading.Event()
    cluster = int(log.read_text().split()[1].strip("(").partition(".")[0])
    threading.Thread(target=_write_probes, args=[log, written, stop], daemon=True).start()
    with TopicReader(deployment.kafka, deployment.topics.transitions) as reader:
        list(reader.backlog())
        while not stop.is_set() or len(delays) < len(written):
            for record in reader.poll():
                for each in decode_batch(record.value).transitions:
                    ended_jobs -= each.event == Event.SUCCEEDED and each.job.startswith("1000000.")
                    if each.event == Event.RESUMED and each.job == f"{cluster}.0":
                        delays.append(time.monotonic() - written[len(delays)])
            if delays and ended_jobs <= 0:
                stop.set()
    return delays


def first_discovery(brokers: str) -> None:
    """Alice's job logs events from the moment at which `ship` is started."""
    columns = ("Her first event", "The longest delay after that", "All of the history")
    table("A first discovery: wall seconds until Kafka has it", "History ads", *columns)
    if os.geteuid():
        row("Not measured: a pool needs root")
        return
    for size in (0, HISTORY_ADS):
        with started_pool() as pool, deployed(brokers) as (deployment, spawn, _):
            folder, ended = pool.folder({"job.sub": f"{NEVER_STARTS}queue\n"}), pool.folder({})
            try:
                _history(ended, size)
                pool.run("condor_submit", "job.sub", cwd=folder)
                # The pool's own history and event log would add the jobs of whatever ran before.
                env = pool.env | {"_CONDOR_HISTORY": str(ended / "history")}
                env["_CONDOR_EVENT_LOG"] = str(ended / "EventLog")
                began = time.monotonic()
                spawn("ship", *deployment.options, env=env)
                delays = _probe_delays(deployment, folder / "0.log", size)
                later = delays[int(delays[0] / 0.2) + 1 :]
                seconds = delays[0], max(later, default=0), time.monotonic() - began
                row(f"{size:,}", *(f"{each:.1f}" for each in seconds))
            finally:
                pool.clear(folder)
                shutil.rmtree(ended)
