"""Runs commands, and reports what they cost."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CONDORWATCH = (str(Path(sys.executable).with_name("condorwatch")),)
CACHE = Path(tempfile.gettempdir(), f"condorwatch-benchmarks-{os.getuid()}")
Command = Sequence[str | Path]


@dataclass(order=True)
class Cost:
    cpu: float  # seconds, of all threads and children
    wall: float
    megabytes: float  # at the peak, of its largest process


def cost(command: Command, repeats: int = 1, **options: object) -> Cost:
    """The run with the least CPU time, as noise only ever adds."""
    return min(_run(command, options) for _ in range(repeats))


def _run(command: Command, options: dict[str, object]) -> Cost:
    began = time.perf_counter()
    options = {"stdout": subprocess.DEVNULL, "env": os.environ | {"TZ": "UTC0"}, **options}
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    if process.returncode not in (0, 1) or "Traceback" in said:
        raise RuntimeError(f"{command} exited {process.returncode}: {said}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def process_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, peak: bool = True) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[1]) / 1024


def until_at_rest(pid: int) -> float:
    """The CPU seconds that a service has used once it takes under a tenth of a core."""
    before = -1.0
    while (used := process_seconds(pid)) > before + 0.3:
        before = used
        time.sleep(3)
    return used


def prepared(write: Callable[[Path, int], None], size: int) -> Path:
    """The folder that `write` fills. It is made in a child, so that this process stays small."""
    folder = CACHE / f"{write.__name__}-{size}"
    if not folder.exists():
        CACHE.mkdir(mode=0o700, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=CACHE))
        if (child := os.fork()) == 0:
            write(draft, size)
            draft.rename(folder)
            os._exit(0)
        os.waitpid(child, 0)
    return folder


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
