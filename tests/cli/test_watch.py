"""`watch` in a pipe and on a terminal, and `scan` on a terminal."""

import http.server
import io
import json
import os
import pty
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from rich.console import Console

from condorwatch.cli.output.screen import Screen
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from tests.support.alerts import make_alert
from tests.support.processes import wait_until
from tests.support.views import COMMAND, log_events, make_workflow

TRICKS = "\x1b]0;title\x07 \x9b2J [blink]text[/blink] [/oops]"


@contextmanager
def on_terminal(*arguments, columns=70):
    """Gives the process, and the bytes that it has shown so far."""
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": "30", "NO_COLOR": ""}
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=os.environ | env
    )
    os.close(theirs)
    shown = bytearray()

    def read():
        with suppress(OSError):
            while data := os.read(ours, 65536):
                shown.extend(data)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield process, shown
    finally:
        process.kill()
        reader.join()
        os.close(ours)


def test_in_a_pipe_it_prints_a_line_as_each_thing_happens(spawn, tmp_path):
    log = log_events(tmp_path / "a.log", "submitted", "held", reason=TRICKS, age=30)
    lines, rows = spawn("watch", tmp_path), spawn("watch", tmp_path, "--json")
    wait_until(lambda: "running, 0 of 1 done" in lines.output)
    assert "WARNING" in lines.output
    log_events(log, "released", "started", "succeeded")
    wait_until(lambda: "RESOLVED" in lines.output and '"resolved"' in rows.output)
    assert lines.stop() == rows.stop() == 0
    assert "\x1b" not in lines.output and "\x9b" not in lines.output
    statuses = [json.loads(row)["status"] for row in rows.output.rstrip().split("\n")]
    assert statuses == ["firing", "resolved"]


def test_on_a_terminal_it_shows_a_table_and_leaves_a_report(tmp_path):
    log = log_events(tmp_path / "a.log", "submitted")
    with on_terminal("watch", log, columns=200) as (process, shown):
        wait_until(lambda: b"No open problem" in shown and b"0/1" in shown)
        log_events(log, "held", reason=TRICKS)
        wait_until(lambda: b"1 open problem" in shown)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    table, _, report = shown.decode().rpartition("\x1b[?1049l")  # back to the usual screen
    for text in (table, report):
        assert "[blink]text[/blink]" in text
        assert "\x1b]" not in text and "\x9b" not in text and "Traceback" not in text


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_scan_on_a_narrow_terminal_keeps_commands_whole_and_text_harmless(tmp_path, options):
    log = log_events(tmp_path / "a.log", "submitted", "held", reason=TRICKS)
    rows = subprocess.run([*COMMAND, "scan", log, "--json"], capture_output=True).stdout
    with on_terminal("scan", log, *options, columns=40) as (process, shown):
        assert process.wait(60) == 1
    assert json.loads(rows)["evidence"]["command"] in shown.decode()
    assert b"\x1b]" not in shown and "\x9b" not in shown.decode()


def test_it_ends_quietly_when_its_reader_has_gone(tmp_path):
    log = log_events(tmp_path / "a.log", "submitted")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "watch", log], **pipes) as process:
        try:
            assert b"WORKFLOW" in process.stdout.readline()
            process.stdout.close()
            assert (process.wait(60), process.stderr.read()) == (141, b"")
        finally:
            process.kill()


def test_it_notifies_once_across_a_restart(spawn, tmp_path):
    posts = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    log = log_events(tmp_path / "a.log", "submitted", "held")
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"CONDORWATCH_NOTIFY_WEBHOOK": f"http://127.0.0.1:{server.server_port}/"}
        for _ in range(2):
            watch = spawn("watch", log, "--state-dir", tmp_path / "state", env=env)
            wait_until(lambda watch=watch: "WARNING" in watch.output)
            assert watch.stop() == 0
        server.shutdown()
    assert len(posts) == 1 and "job_held" in posts[0]


@pytest.mark.parametrize(("width", "height"), [(80, 24), (160, 50), (40, 12)])
@pytest.mark.parametrize("problems", [0, 2, 300])
def test_the_table_fits_the_screen_and_says_what_it_leaves_out(width, height, problems):
    snapshot = SiteSnapshot()
    snapshot.put_workflows(make_workflow(f"w{n}") for n in range(300))
    snapshot.add_alerts(make_alert(f"w{n}", summary="long " * 40) for n in range(problems))
    console = Console(width=width, height=height, file=io.StringIO())
    console.print(Screen(snapshot.view(), None, "the end"))
    text = console.file.getvalue()
    assert text.count("\n") <= height and text.endswith("the end\n")
    assert "more workflows" in text
    assert ("more problems" in text) == (problems == 300)


def test_it_can_start_before_the_first_log(tmp_path):
    with on_terminal("watch", tmp_path, columns=80) as (_, shown):
        wait_until(lambda: b"Waiting for a workflow" in shown)
        log_events(tmp_path / "a.log", "submitted", "held")
        wait_until(lambda: b"0/1" in shown and b"blocked" in shown)
