import random
from collections import Counter
from datetime import UTC

import pytest

from condorwatch.producers.formats.dagman_out import DagmanOutReader
from condorwatch.producers.formats.lines import LINE_LIMIT
from condorwatch.producers.formats.timestamps import TimestampParser
from tests.support.lines import NOON, assert_any_cut_reads_alike, read, timestamped
from tests.support.runs import RUNS

START = "0 ** condor_scheduniv_exec.40.0 (CONDOR_DAGMAN) STARTING UP\n"
EXIT = "99 **** condor_scheduniv_exec.40.0 (condor_DAGMAN) pid 7 EXITING WITH STATUS {}\n"
RUN = f"""{START}\
1 Event: ULOG_SUBMIT for HTCondor Node fit (41.0.0) {{03/02/26 11:59:59}}
2 Event: ULOG_JOB_HELD for HTCondor Node fit (41.0.0) {{03/02/26 12:00:01}}
2   Hold reason: no such file: données.csv
3 Event: ULOG_JOB_RELEASED for HTCondor Node fit (41.0.0) {{03/02/26 12:00:02}}
4 Event: ULOG_EXECUTE for Condor Node fit (41.0.0)
5 Event: ULOG_JOB_TERMINATED for HTCondor Node fit (41.0.0) {{03/02/26 12:00:04}}
5 Node fit job proc (41.0.0) failed with signal 11.
6 Event: ULOG_POST_SCRIPT_TERMINATED for HTCondor Node fit (41.0.0) {{03/02/26 12:00:05}}
6 POST Script of node fit died on signal 9
7 PRE Script of node plot died on signal 15 (Terminated)
7 PRE Script of Job sum failed with status 3
7 PRE Script of node tidy completed successfully.
8 Of 4 nodes total:
8     0       0        0       0       0          1        3
9 ERROR: the following job(s) failed:
{EXIT.format(1)}"""


def events(text, header="{} "):
    return read(DagmanOutReader, timestamped(text, header))


def recorded(run):
    return next((RUNS / run).glob("*.dagman.out")).read_bytes()


def test_a_run_is_read_whole():
    found = events(RUN)
    assert [(t.time - NOON, t.event, t.job, t.node, t.exit_code, t.signal) for t in found] == [
        (0, "workflow_started", "40.0", None, None, None),
        (1, "submitted", "41.0", "fit", None, None),
        (2, "held", "41.0", "fit", None, None),
        (3, "released", "41.0", "fit", None, None),
        (4, "started", "41.0", "fit", None, None),
        (5, "failed", "41.0", "fit", None, 11),
        (6, "post_failed", "41.0", "fit", None, 9),
        (7, "pre_failed", None, "plot", None, 15),
        (7, "pre_failed", None, "sum", 3, None),
        (8, "progress", "40.0", None, None, None),
        (99, "workflow_ended", "40.0", None, 1, None),
    ]
    assert found[2].reason == "no such file: données.csv"
    zeroes = dict.fromkeys(["done", "pre", "queued", "post", "ready"], 0)
    assert found[-2].detail == zeroes | {"total": 4, "unready": 1, "failed": 3}
    assert found[-1].reason == "3 nodes failed"


@pytest.mark.parametrize(
    "header", ["{} (D_ALWAYS) ", "{}.000 (pid:7) (D_ALWAYS:2|D_FAILURE) ", "{} (fd:4) (pid:7) "]
)
def test_tags_change_nothing(header):
    def gist(found):
        return [(t.time, t.event, t.node, t.reason, t.detail) for t in found]

    assert gist(events(RUN, header)) == gist(events(RUN))


def test_crlf_changes_nothing():
    found = read(DagmanOutReader, timestamped(RUN).replace(b"\n", b"\r\n"))
    assert [(t.event, t.reason) for t in found] == [(t.event, t.reason) for t in events(RUN)]


def test_recovery_drops_what_it_repeats_and_keeps_what_happened_meanwhile():
    found = read(DagmanOutReader, recorded("recorded/dagman-killed"))
    kinds = Counter(t.event for t in found)
    assert kinds["workflow_started"] == kinds["workflow_interrupted"] == 1
    assert kinds["submitted"] == kinds["started"] == kinds["succeeded"] > 5
    assert max(Counter((t.event, t.job) for t in found if t.node).values()) == 1


def test_each_crash_is_one_interruption():
    data = recorded("recorded/duplicate-wrapper")
    crashes = [t for t in read(DagmanOutReader, data) if t.event == "workflow_interrupted"]
    assert len(crashes) == data.count(b'ERROR "Searched')
    assert crashes[0].reason == "Searched for node for cluster 1047; got 1057!!"


def test_a_rescue_run_is_a_new_run():
    found = read(DagmanOutReader, recorded("recorded/rescue-rerun"))
    runs = [(t.event, t.exit_code) for t in found if t.event.startswith("workflow")]
    start = ("workflow_started", None)
    assert runs == [start, ("workflow_ended", 1), start, ("workflow_ended", 0)]


def test_an_orderly_stop_is_not_the_end():
    found = events(START + EXIT.format(3) + START.replace("0 ", "120 ", 1))
    assert [t.event for t in found] == ["workflow_started", "workflow_interrupted"]


def test_removal_is_the_users_doing():
    end = events(f"{START}5 Received SIGUSR1\n5 Aborting DAG...\n{EXIT.format(2)}")[-1]
    assert (end.exit_code, end.diagnosis.cause) == (2, "user")


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("1 ERROR: a.dag (line 3): Unknown Job b\n1 ERROR: Failed to parse a.dag", "Unknown Job b"),
        ("1 Warning: node log is on NFS\n1 ERROR: Warning is fatal error because", "is on NFS"),
        ("1 ERROR: DAG finished but not all\n1 ... ERROR: a cycle exists in the dag", "a cycle"),
        ("1 DAG is halted because halt file a.dag.halt exists", "halted"),
        ("1 Aborting DAG because we got the ABORT exit value from a job", "ABORT-DAG-ON"),
    ],
)
def test_the_end_says_why(lines, reason):
    assert reason in events(f"{START}{lines}\n1 Aborting DAG...\n{EXIT.format(1)}")[-1].reason


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ("recorded/proxy-expired-submit", "proxy has expired"),
        ("recorded/submit-failure", 'Parse error in expression: Requirements = ((OpSys == "LINUX"'),
        ("written/level-prefix", "could not open submit file : merge.sub"),
    ],
)
def test_each_failed_submission_has_the_real_error(run, reason):
    failures = [t for t in read(DagmanOutReader, recorded(run)) if t.event == "submit_failed"]
    assert [t.detail["try"] for t in failures] == [1, 2, 3, 4, 5, 6]
    assert all(t.reason.startswith(reason) for t in failures)


def test_progress_comes_only_when_it_changes():
    table = "1 Of 2 nodes total:\n1     {}       0        1       0       0      0     0     0\n"
    found = events(table.format(0) * 3 + table.format(1))
    assert [t.detail["done"] for t in found] == [0, 1]


def test_pre_skip_is_no_failure():
    data = timestamped(
        "1 PRE Script of Job a failed with status 7\n1 PRE_SKIP return value 7 says so"
    )
    assert not any(read(DagmanOutReader, data, [cut]) for cut in range(len(data)))


def test_a_script_that_cannot_run_is_told_at_once_with_the_reason():
    data = timestamped("""
        1 Create_Process: Cannot access specified executable "x.sh": errno = 2
        1 PRE Script of Job a failed with status 1
        1 Retrying node a (retry #1 of 2)...""")
    (failure,), _ = DagmanOutReader("log", TimestampParser(UTC, 2e9)).read(data, 0, False)
    assert "x.sh" in failure.reason


def test_noop_nodes_are_not_jobs():
    assert not events("1 Event: ULOG_SUBMIT for HTCondor Node join (0.2147483647.1) {x}")


def test_a_hold_without_a_reason_still_counts():
    assert events("1 Event: ULOG_JOB_HELD for Condor Node a (3.0.0)")[0].event == "held"


def test_an_endless_line_is_passed_over_in_bounded_memory():
    data = timestamped(f"1 ERROR: {'x' * 20 * LINE_LIMIT}") + timestamped(RUN)
    assert len(read(DagmanOutReader, data)) == len(events(RUN))
    assert_any_cut_reads_alike(DagmanOutReader, data)
    assert DagmanOutReader("log", None).read(b"x" * 2 * LINE_LIMIT, 0, False)[1] == 2 * LINE_LIMIT


@pytest.mark.parametrize("run", ["dagman-killed", "submit-failure", "hold-release", "post-script"])
def test_any_cut_reads_alike(run):
    assert_any_cut_reads_alike(DagmanOutReader, recorded(f"recorded/{run}"))


def test_junk_between_lines_costs_nothing():
    chance = random.Random(3)
    lines = timestamped(RUN).splitlines(keepends=True)
    data = b"".join(chance.randbytes(200) + b"\n99/99/26 12:00:00 ERROR\n" + each for each in lines)
    assert [t.event for t in read(DagmanOutReader, data)] == [t.event for t in events(RUN)]


def test_it_is_known_by_its_content():
    assert DagmanOutReader.recognises(timestamped(RUN))
    others = [path for path in (RUNS / "recorded/exit-code").iterdir() if path.is_file()]
    known = [path.name for path in others if DagmanOutReader.recognises(path.read_bytes()[:8192])]
    assert len(known) == 1 and known[0].endswith(".dagman.out")


@pytest.mark.parametrize(
    ("then", "halted"),
    [
        ("2 Exiting because DAG is halted and no jobs or scripts are running", True),
        ("2 DAG going from halted to running state\n3 Aborting DAG because of a node", False),
        ("2 Received SIGUSR1", False),
    ],
)
def test_a_halt_counts_only_if_it_is_what_ended_the_run(then, halted):
    halt = "1 DAG is halted because halt file a.dag.halt exists"
    end = events(f"{START}{halt}\n{then}\n{EXIT.format(1)}")[-1]
    assert end.detail == ({"halted": True} if halted else None)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["ERROR: job b not found!", "a.dag (line 2): Unknown Job b"], "a.dag (line 2): Unknown"),
        (["ERROR: Unknown node b referenced.", "Processing error at a.dag:2"], "a.dag:2: ERROR: U"),
        (["ERROR: a.dag:4 Failed to parse RETRY command: Missing"], "ERROR: a.dag:4 Failed"),
        ([], "Failed to parse a.dag"),
    ],
)
def test_a_dag_that_does_not_parse_gives_its_line(lines, reason):
    said = "".join(f"1 {line}\n" for line in [*lines, "Failed to parse a.dag"])
    assert events(START + said + EXIT.format(1))[-1].reason.startswith(reason)


@pytest.mark.parametrize(("status", "event"), [(0, "workflow_ended"), (3, "workflow_interrupted")])
def test_an_abort_names_its_node(status, event):
    lines = "1 POST Script of node check failed with status 3\n"
    lines += "1 Aborting DAG because we got the ABORT exit value from a POST script\n"
    stop = events(START + lines + EXIT.format(status))[-1]
    assert (stop.event, stop.exit_code, stop.detail) == (event, status, {"aborted_by": "check"})


def test_a_refused_dagman_does_not_end_the_one_that_runs():
    refusal = "2 Aborting because it looks like another instance of DAGMan is already running\n"
    second = START.replace("40.0", "50.0") + refusal + EXIT.format(1).replace("40.0", "50.0")
    assert [(t.event, t.job) for t in events(START + second + EXIT.format(0))] == [
        ("workflow_started", "40.0"),
        ("workflow_started", "50.0"),
        ("workflow_refused", "50.0"),
        ("workflow_ended", "40.0"),
    ]
    assert "another instance" in events(second)[-1].reason
