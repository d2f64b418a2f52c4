"""Runs the sample commands in the docs, and rewrites the output that is shown under them.

A sample is a `console` block, in any page, directly after the line `<!-- sample -->`. Each line
that starts with `$ ` is a shell command, which runs in the root of the clone. The other lines are
its standard output. To bring all samples up to date, run `python -m tests.support.doc_samples`.
"""

import hashlib
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
MARKER = "<!-- sample -->"
SAMPLE = re.compile(rf"(?ms)^{MARKER}\n```console\n(\$ .*?)^```$")
REWRITE = "python -m tests.support.doc_samples"
WIDTH = 100  # longer lines would make the reader scroll sideways
INDENT = " " * 10  # where the text starts in the report of `scan`


def run(command):
    """The command's output, as the docs show it."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("CONDORWATCH_")}
    env.pop("COLUMNS", None)  # it would wrap the lines, by the length of the clone's path
    env |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}",
        "CONDORWATCH_TIMEZONE": "UTC",
        "CONDORWATCH_NAME": "ap1",
    }
    done = subprocess.run(
        command, shell=True, cwd=ROOT, env=env, capture_output=True, encoding="utf-8", timeout=60
    )
    # `scan` exits with 1 when it finds a problem.
    if done.returncode not in (0, 1) or not done.stdout or "Traceback" in done.stderr:
        raise RuntimeError(f"`{command}` exited with {done.returncode}:\n{done.stderr}")
    return "".join(f"{wrap(line)}\n" for line in same_in_every_clone(done.stdout).splitlines())


def same_in_every_clone(output):
    """Replaces the clone's path, the owner of its files, and the ids that derive from them."""
    output = output.replace(str(ROOT), "/home/alice/condorwatch")
    owner = re.escape((ROOT / "examples").owner())
    output = re.sub(rf'(?<=[("]){owner}(?=[)",])', "alice", output)
    ids = {}

    def stand_in(match):
        return ids.setdefault(match[0], hashlib.sha256(b"%d" % len(ids)).hexdigest()[:16])

    return re.sub(r"(?<!\.)\b[0-9a-f]{16}\b", stand_in, output)


def wrap(line):
    if "  " in line[len(INDENT) :]:  # a row of a table
        return line
    return textwrap.fill(
        line, WIDTH, subsequent_indent=INDENT, break_long_words=False, break_on_hyphens=False
    )


def with_real_output(text):
    """The page's text, with each sample showing what its commands print now."""

    def rerun(sample):
        commands = re.findall(r"(?m)^\$ (.+)", sample[1])
        body = "".join(f"$ {command}\n{run(command)}" for command in commands)
        return f"{MARKER}\n```console\n{body}```"

    text, samples = SAMPLE.subn(rerun, text)
    if samples != len(re.findall(rf"(?m)^\s*{MARKER}\s*$", text)):
        raise ValueError(f"{MARKER} must be followed by a console block that starts with `$ `")
    return text


if __name__ == "__main__":
    for page in PAGES:
        old = page.read_text(encoding="utf-8")
        if (new := with_real_output(old)) != old:
            page.write_text(new, encoding="utf-8")
            print(f"Rewrote {page.relative_to(ROOT)}")
