"""Seeded inputs, written as HTCondor writes them."""

import heapq
import json
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

EPOCH = 1_780_000_000
SCHEDD = "<192.0.2.1:9618?addrs=192.0.2.1-9618&alias=ap1.example.org&noUDP&sock=schedd_14_2e6a>"
TYPICAL_SECONDS = {"align": 600, "sort": 150, "call": 1500, "stats": 60}
Stamped = tuple[int, str]


@dataclass
class Job:
    cluster: int
    proc: int
    node: str | None
    type: str
    submit: int
    start: int
    end: int
    host: int
    exit_code: int


def simulate(
    count: int, *, dag: bool, slots: int = 2000, failing: float = 0.01, seed: int = 1
) -> list[Job]:
    """Levels of one type each, queueing for a pool's slots. One job in 500 is a straggler."""
    dice = random.Random(seed)
    free = [(EPOCH + slot // 20, slot) for slot in range(slots)]
    types = list(TYPICAL_SECONDS)
    jobs = []
    for n in range(count):
        level, proc = divmod(n, -(-count // len(types)))
        kind = types[level]
        start, slot = heapq.heappop(free)
        length = TYPICAL_SECONDS[kind] * dice.lognormvariate(0, 0.2)
        end = start + 10 + round(length * (6 if dice.random() < 0.002 else 1))
        heapq.heappush(free, (end + 2, slot))
        submit = max(EPOCH - 5, start - 120)
        ids = (100 + n, 0, f"{kind}_{proc:06}") if dag else (100 + level, proc, None)
        jobs.append(Job(*ids, kind, submit, start, end, slot // 8, int(dice.random() < failing)))
    return jobs


def _address(job: Job, socket: str) -> str:
    ip = f"10.1.{job.host // 250}.{job.host % 250}"
    return f"<{ip}:9618?addrs={ip}-9618&alias=wn{job.host}.example.org&noUDP&sock={socket}>"


def _usage(seconds: int) -> str:
    return f"Usr 0 {time.strftime('%H:%M:%S', time.gmtime(seconds))}, Sys 0 00:00:02"


def text_events(job: Job, transfers: bool) -> Iterator[Stamped]:
    """Eight events, as in a job's own log, or the three of a node log."""

    def event(code: int, at: int, text: str) -> Stamped:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(at))
        return at, f"{code:03} ({job.cluster:03}.{job.proc:03}.000) {stamp} {text}\n...\n"

    note = f"\n    DAG Node: {job.node}" if job.node else ""
    yield event(0, job.submit, f"Job submitted from host: {SCHEDD}{note}")
    if transfers:
        to = f"\n\tTransferring to host: {_address(job, f'slot1_{job.proc}_77f7')}"
        yield event(40, job.start, f"Started transferring input files{to}")
        yield event(40, job.start + 4, "Finished transferring input files")
    yield event(
        1,
        job.start + 5,
        f"Job executing on host: {_address(job, 'startd_35_95e7')}\n"
        f"\tSlotName: slot1_{job.proc % 8 + 1}@wn{job.host}.example.org\n"
        f'\tCondorScratchDir = "/var/lib/condor/execute/dir_{job.start % 99991}"\n'
        "\tCpus = 1\n\tDisk = 1544303\n\tGPUs = 0\n\tMemory = 2048",
    )
    if transfers:
        sizes = "\n\t512  -  MemoryUsage of job (MB)\n\t523812  -  ResidentSetSize of job (KB)"
        yield event(6, job.start + 8, f"Image size of job updated: 750000{sizes}")
        yield event(40, job.end - 2, "Started transferring output files")
        yield event(40, job.end, "Finished transferring output files")
    used = _usage(int(0.9 * (job.end - job.start - 7)))
    ended = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(job.end))
    yield event(
        5,
        job.end,
        f"Job terminated.\n\t(1) Normal termination (return value {job.exit_code})\n"
        f"\t\t{used}  -  Run Remote Usage\n\t\t{_usage(0)}  -  Run Local Usage\n"
        f"\t\t{used}  -  Total Remote Usage\n\t\t{_usage(0)}  -  Total Local Usage\n"
        "\t4096  -  Run Bytes Sent By Job\n\t81920  -  Run Bytes Received By Job\n"
        "\t4096  -  Total Bytes Sent By Job\n\t81920  -  Total Bytes Received By Job\n"
        "\tPartitionable Resources :    Usage  Request Allocated \n"
        "\t   Cpus                 :     0.90        1         1 \n"
        "\t   Disk (KB)            :      900     1024   1544303 \n"
        "\t   Memory (MB)          :      512     2048      2048 \n\n"
        f"\tJob terminated of its own accord at {ended} with exit-code {job.exit_code}.",
    )


def _write(path: Path, events: list[Stamped]) -> None:
    events.sort(key=lambda each: each[0])
    with path.open("w") as file:
        file.writelines(text for _, text in events)


def write_log(path: Path, jobs: list[Job], transfers: bool = True) -> None:
    _write(path, [each for job in jobs for each in text_events(job, transfers)])


def write_dag(folder: Path, jobs: list[Job], transfers: bool = False) -> None:
    for kind in TYPICAL_SECONDS:
        text = f"executable = {kind}\nerror = $(JOB).err\noutput = $(JOB).out\nqueue\n"
        (folder / f"{kind}.sub").write_text(text)
    (folder / "big.dag").write_text("".join(f"JOB {job.node} {job.type}.sub\n" for job in jobs))
    write_log(folder / "big.dag.nodes.log", jobs, transfers)


def clusters(folder: Path, size: int) -> None:
    """`size` events in one log, eight a job."""
    write_log(folder / "jobs.log", simulate(size // 8, dag=False))


def one_dag(folder: Path, size: int) -> None:
    """`size` events in one node log, three a job."""
    write_dag(folder, simulate(size // 3, dag=True))


def dag_with_transfers(folder: Path, size: int) -> None:
    """`size` events in one node log, eight a job."""
    write_dag(folder, simulate(size // 8, dag=True), transfers=True)


def small_logs(folder: Path, size: int, ended: bool = True) -> None:
    """`size` clusters of one job, each with a log of its own."""
    for job in simulate(size, dag=True):
        job.node = None
        events = list(text_events(job, transfers=True))
        _write(folder / f"{job.cluster}.log", events if ended else events[:1])


def _write_job(folder: Path, name: str, job: Job) -> None:
    """A job's submit file, its log, some output, and an error if it failed."""
    (folder / f"{name}.sub").write_text(
        f"executable = {job.type}.sh\narguments = in/{name}.bam\nlog = {name}.log\n"
        f"output = {name}.out\nerror = {name}.err\nrequest_memory = 2GB\nqueue\n"
    )
    _write(folder / f"{name}.log", list(text_events(job, transfers=True)))
    (folder / f"{name}.out").write_text(f"read {job.cluster} records\n" * 40)
    (folder / f"{name}.err").write_text("ValueError: no reads\n" * job.exit_code)


def generated_submit_files(folder: Path, size: int) -> None:
    """`size` clusters of one job, each with a .sub, .log, .out and .err."""
    for job in simulate(size, dag=True):
        name, job.node = str(job.node), None
        _write_job(folder, name, job)


def small_dags(folder: Path, size: int) -> None:
    """`size` DAGs of one node in one directory, with the jobs' own logs and none of DAGMan's."""
    for job in simulate(size, dag=True):
        (folder / f"{job.node}.dag").write_text(f"JOB {job.node} {job.node}.sub\n")
        _write_job(folder, str(job.node), job)


def _write_cluster(folder: Path, size: int, shared_log: bool) -> None:
    jobs = simulate(size, dag=False)
    (folder / "logs").mkdir()
    stem = "logs/job_$(Cluster)_$(Process)"
    (folder / "job.sub").write_text(
        f"executable = run.sh\narguments = $(Process)\noutput = {stem}.out\nerror = {stem}.err\n"
        f"log = {'jobs' if shared_log else stem}.log\nqueue {size}\n"
    )
    for proc, job in enumerate(jobs):
        job.cluster, job.proc = 100, proc
        path = folder / f"logs/job_100_{proc}"
        path.with_suffix(".out").write_text(f"read {proc} records\n" * 40)
        path.with_suffix(".err").write_text("ValueError: no reads\n" * job.exit_code)
        if not shared_log:
            write_log(path.with_suffix(".log"), [job])
    if shared_log:
        write_log(folder / "jobs.log", jobs)


def log_for_each_job(folder: Path, size: int) -> None:
    """One cluster of `size` jobs, each with a .log, .out and .err."""
    _write_cluster(folder, size, shared_log=False)


def output_for_each_job(folder: Path, size: int) -> None:
    """One cluster of `size` jobs in one log, each with a .out and .err."""
    _write_cluster(folder, size, shared_log=True)


def small_clusters(folder: Path, size: int) -> None:
    """`size` clusters of one job, in one log."""
    jobs = simulate(size, dag=True)
    for job in jobs:
        job.node = None
    write_log(folder / "jobs.log", jobs)


def failure_storm(folder: Path, size: int) -> None:
    """`size` nodes that all fail, each with standard error to read."""
    jobs = simulate(size, dag=True, failing=1)
    write_dag(folder, jobs)
    for job in jobs:
        noise = "".join(f"step {n}: read {job.cluster * n} records\n" for n in range(40))
        error = f"FileNotFoundError: [Errno 2] No such file or directory: 'in/{job.node}.bam'\n"
        (folder / f"{job.node}.err").write_text(noise + error)


def pegasus(folder: Path, size: int) -> None:
    """`size` nodes, each with a submit file and a recorded Kickstart record."""
    run = Path(__file__).parents[1] / "tests/runs/recorded/healthy-pegasus"
    submit = min(run.rglob("*_ID*.sub"))
    record = submit.with_suffix(".out.000").read_text()
    jobs = simulate(size, dag=True, failing=0)
    write_log(folder / "big.dag.nodes.log", jobs, transfers=False)
    (folder / "big.dag").write_text("".join(f"JOB {job.node} {job.node}.sub\n" for job in jobs))
    for job in jobs:
        (folder / f"{job.node}.sub").write_text(
            f"executable = /usr/bin/pegasus-kickstart\narguments = -n {job.type} /bin/{job.type}\n"
            f"output = {job.node}.out\nerror = {job.node}.err\n"
            f'+pegasus_wf_xformation = "{job.type}"\n+pegasus_job_class = 1\nqueue\n'
        )
        (folder / f"{job.node}.out").write_text(record)


def _ads(job: Job) -> Iterator[tuple[int, dict[str, str | int | bool]]]:
    ending = {"TerminatedNormally": True, "ReturnValue": job.exit_code}
    slot = f"slot1_{job.proc % 8 + 1}@wn{job.host}.example.org"
    place = {"ExecuteHost": _address(job, "startd_35_95e7"), "SlotName": slot}
    for at, number, name, more in (
        (job.submit, 0, "SubmitEvent", {"SubmitHost": SCHEDD}),
        (job.start, 1, "ExecuteEvent", place),
        (job.end, 5, "JobTerminatedEvent", {**ending, "RunRemoteUsage": _usage(50)}),
    ):
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at))
        ids = {"Cluster": job.cluster, "Proc": job.proc, "Subproc": 0}
        yield at, {"MyType": name, **ids, "EventTime": stamp, "EventTypeNumber": number, **more}


def json_log(folder: Path, size: int) -> None:
    ads = (each for job in simulate(size // 3, dag=False) for each in _ads(job))
    _write(folder / "jobs.log", [(at, json.dumps(ad, indent=2) + "\n") for at, ad in ads])


def xml_log(folder: Path, size: int) -> None:
    def value(item: object) -> str:
        if item is True:
            return '<b v="t"/>'
        return f"<s>{escape(item)}</s>" if isinstance(item, str) else f"<i>{item}</i>"

    def element(ad: dict[str, str | int | bool]) -> str:
        rows = "".join(f'    <a n="{name}">{value(item)}</a>\n' for name, item in ad.items())
        return f"<c>\n{rows}</c>\n"

    ads = (each for job in simulate(size // 3, dag=False) for each in _ads(job))
    _write(folder / "jobs.log", [(at, element(ad)) for at, ad in ads])


def _lines(at: int, *lines: str) -> Stamped:
    stamp = time.strftime("%m/%d/%y %H:%M:%S", time.gmtime(at))
    return at, "".join(f"{stamp} {line}\n" for line in lines)


def dagman_out(folder: Path, size: int) -> None:
    """About `size` megabytes, at DAGMan's usual 2.8 kB a node."""
    starting = "** condor_scheduniv_exec.99.0 (CONDOR_DAGMAN) STARTING UP"
    events = [_lines(EPOCH - 9, "*" * 54, starting)]
    statistics = "DAGMan Runtime Statistics: [" + "EventCycleTimeAvg = 0.00439767837524414; " * 24
    jobs = simulate(size * 1_000_000 // 2800, dag=True)
    for n, job in enumerate(jobs):
        who = f"HTCondor Node {job.node} ({job.cluster}.0.0)"
        ending = "failed with status 1." if job.exit_code else "completed successfully."
        status = (
            f"Of {len(jobs)} nodes total:",
            " Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile",
            "  ===     ===      ===     ===     ===        ===      ===      ===",
            f"{n:5}       0     2000       0       0 {len(jobs) - n:10}        0        0",
        )
        events += [
            _lines(
                job.submit,
                f"Submitting HTCondor Node {job.node} job(s)...",
                f"Submitting node {job.node} from file {job.type}.sub using direct job submission",
                f"\tassigned HTCondor ID ({job.cluster}.0.0)",
                f"Event: ULOG_SUBMIT for {who}",
                "Number of idle job procs: 120",
                *status,
                statistics,
            ),
            _lines(job.start, f"Event: ULOG_EXECUTE for {who}", "Number of idle job procs: 119"),
            _lines(
                job.end,
                f"Event: ULOG_JOB_TERMINATED for {who}",
                f"Node {job.node} job proc ({job.cluster}.0.0) {ending}",
                *["Currently monitoring 1 HTCondor log file(s)"] * 9,
            ),
        ]
    _write(folder / "big.dag.dagman.out", events)


def daemon_logs(folder: Path, size: int) -> None:
    """About `size` megabytes of a busy SchedLog, with a refused client now and then."""
    events = [_lines(EPOCH, "*" * 54, "** condor_schedd (CONDOR_SCHEDD) STARTING UP")]
    refused = "PERMISSION DENIED to bob from host 192.0.2.9 for command 1112, access level WRITE"
    for n in range(size * 1_000_000 // 330):
        lines = [
            f"(pid:14) Starting add_shadow_birthdate({n}.0)",
            f"(pid:14) Started shadow for job {n}.0 on slot1@wn{n % 250}.example.org for alice",
            f"(pid:14) Shadow pid {n} for job {n}.0 exited with status 100",
            "(pid:14) Number of Active Workers 0",
        ]
        events.append(_lines(EPOCH + n // 20, *lines, *[refused] * (n % 5000 == 0)))
    _write(folder / "SchedLog", events)
