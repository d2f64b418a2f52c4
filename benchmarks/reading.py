"""The commands that read logs, beside HTCondor's own tools."""

import os
import pty
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import CONDORWATCH, Cost, cost, prepared, row, table

EVENTS = 400_000
EXAMPLES = Path(__file__).parents[1] / "examples" / "runs"
BINDINGS = (sys.executable, Path(__file__).with_name("peers") / "bindings.py")
WIDE = (
    ("nodes of one DAG", inputs.one_dag, 300_000, 3),
    ("clusters of one job, in one log", inputs.small_clusters, 20_000, 1),
    ("failures with standard error", inputs.failure_storm, 10_000, 1),
    ("Pegasus jobs with Kickstart records", inputs.pegasus, 5_000, 1),
    ("events in JSON", inputs.json_log, 150_000, 1),
    ("events in XML", inputs.xml_log, 150_000, 1),
    ("MB of dagman.out", inputs.dagman_out, 100, 1),
    ("MB of SchedLog", inputs.daemon_logs, 100, 1),
)
FOLDERS = (
    ("small logs", inputs.small_logs, 6000),
    (
        "one-job clusters, each with a .sub, .log, .out and .err",
        inputs.generated_submit_files,
        6000,
    ),
    ("jobs of one cluster, each with a .log, .out and .err", inputs.log_for_each_job, 6000),
    ("jobs in one log, each with a .out and .err", inputs.output_for_each_job, 20_000),
    ("DAGs in one directory, without DAGMan's logs", inputs.small_dags, 4000),
)
# How people find their logs by content, and then read them.
GREP_AND_BINDINGS = 'grep -rlZ "Job submitted from host" "$0" | xargs -0 "$@"'


def watch_q(log: Path) -> Cost | None:
    """It is a Python script, run here on our bindings, and it insists on a terminal."""
    if not (script := shutil.which("condor_watch_q")):
        return None
    screen, terminal = pty.openpty()

    def discard() -> None:
        with suppress(OSError):
            while os.read(screen, 65536):
                pass

    threading.Thread(target=discard, daemon=True).start()
    command = [sys.executable, script, "-files", log, "-groupby", "log", "-exit", "all,done"]
    try:
        return cost(command, stdin=terminal, stdout=terminal)
    finally:
        os.close(terminal)


def scan() -> None:
    ratios = ("Ratio", "In wall time")
    columns = ("`scan`", "`JobEventLog`", *ratios, "`condor_watch_q`", *ratios)
    table(f"{EVENTS:,} events: events a CPU second", "Log", *columns)
    for name, write, file in (
        ("Clusters, 8 events a job", inputs.clusters, "jobs.log"),
        ("One DAG, 8 events a job", inputs.dag_with_transfers, "big.dag.nodes.log"),
        ("One DAG, 3 events a job", inputs.one_dag, "big.dag.nodes.log"),
    ):
        folder = prepared(write, EVENTS)
        ours = cost([*CONDORWATCH, "scan", "--json", folder], repeats=2)
        cells = [f"{EVENTS / ours.cpu:,.0f}"]
        for peer in cost([*BINDINGS, folder / file], repeats=2), watch_q(folder / file):
            measured = peer and (f"{EVENTS / peer.cpu:,.0f}", *_ratios(peer, ours))
            cells += measured or ("not installed", "", "")
        row(name, *cells)


def _ratios(peer: Cost, ours: Cost) -> tuple[str, str]:
    return f"{peer.cpu / ours.cpu:.2f}x", f"{peer.wall / ours.wall:.2f}x"


def start_up() -> None:
    table("Small input: wall seconds, the best of 5", "Command", "Seconds")
    verbs = ("status", "scan", "events", "jobs")
    for arguments in (["--help"], *([verb, EXAMPLES] for verb in verbs)):
        wall = min(cost([*CONDORWATCH, *arguments]).wall for _ in range(5))
        row(f"`{arguments[0]}`", f"{wall:.2f}")


def folders() -> None:
    columns = ("`scan`, a tenth", "`scan`", "Growth", "Peak MB", "grep and `JobEventLog`", "Ratio")
    table("Folders of small files: CPU seconds", "Folder", *columns, "In wall time")
    for name, write, size in FOLDERS:
        small, large = prepared(write, size // 10), prepared(write, size)
        tenth, ours = (cost([*CONDORWATCH, "scan", folder], repeats=2) for folder in (small, large))
        peer = cost(["sh", "-c", GREP_AND_BINDINGS, large, *BINDINGS], repeats=2)
        row(
            f"{size:,} {name}",
            *(f"{tenth.cpu:.2f}", f"{ours.cpu:.2f}", f"{ours.cpu / tenth.cpu:.1f}x"),
            *(f"{ours.megabytes:.0f}", f"{peer.cpu:.2f}", *_ratios(peer, ours)),
        )


def own_folders() -> None:
    """Measures each directory inside the one that BENCH_FOLDERS names, such as real runs."""
    columns = ("Files", "`scan`", "grep and `JobEventLog`", "Ratio", "In wall time")
    table("The directories in BENCH_FOLDERS: CPU seconds", "Directory", *columns)
    top = os.environ.get("BENCH_FOLDERS")
    for folder in sorted(Path(top).iterdir()) if top else ():
        files = sum(len(names) for _, _, names in os.walk(folder))
        ours = cost([*CONDORWATCH, "scan", folder], repeats=3)
        peer = cost(["sh", "-c", GREP_AND_BINDINGS, folder, *BINDINGS], repeats=3)
        row(folder.name, f"{files:,}", f"{ours.cpu:.2f}", f"{peer.cpu:.2f}", *_ratios(peer, ours))


def wide() -> None:
    columns = ("`scan`, a tenth", "`scan`", "Peak MB", "`JobEventLog`")
    table("Other inputs: CPU seconds", "Input", *columns, "`events`, a tenth", "`jobs`, a tenth")
    for name, write, size, per_unit in WIDE:
        small, large = prepared(write, size // 10), prepared(write, size)
        scans = [cost([*CONDORWATCH, "scan", folder]) for folder in (small, large)]
        others = [cost([*CONDORWATCH, verb, "--json", small]) for verb in ("events", "jobs")]
        seconds = [f"{each.cpu:.1f}" for each in scans + others]
        logs = sorted(large.glob("*.log"))
        peer = f"{cost([*BINDINGS, *logs]).cpu:.1f}" if logs else ""
        megabytes = f"{scans[1].megabytes:.0f}"
        row(f"{size // per_unit:,} {name}", *seconds[:2], megabytes, peer, *seconds[2:])
