import os
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import msgspec
import pytest

from condorwatch.errors import InputError
from condorwatch.producers.access.open import trust_directory
from condorwatch.producers.diagnosis import job_output
from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.schema.transitions import Transition
from condorwatch.settings.diagnosis import DiagnosisSettings
from condorwatch.settings.load import load_settings
from tests.support.needs import need

PLAIN = "executable = /opt/p\nerror = $(JOB).err\noutput = $(JOB).out\n"
PEGASUS = PLAIN + '+pegasus_wf_xformation = "p"\n+pegasus_job_class = 1\n'
KICKSTART = PEGASUS + "executable = pegasus-kickstart\n"
NO_OUTPUT = "STARTER at 10.0.0.1 failed to send: reading from /x/dir_1/a.h5: (errno 2) No such file"


class Run:
    def __init__(self, dag, settings=None):
        self.dag = dag
        self.diagnoser = Diagnoser(settings or DiagnosisSettings())

    def event(self, event, node="a", job="7.0", live=False, **fields):
        transition = Transition(time.time(), event, job=job, node=node, **fields)
        self.diagnoser.diagnose(transition, self.dag.describe(node), live=live)
        return transition

    def __call__(self, *arguments, **fields):
        return self.event(*arguments, **fields).diagnosis


@pytest.fixture
def run(dag):
    def start(files=(), submit=PLAIN, text="JOB a s.sub", settings=None):
        return Run(dag(text, {"s.sub": submit, **dict(files)}), settings)

    return start


def yaml_record(status="regular_exitcode: 0", stderr="", job="7.0", files=""):
    return (
        f"- invocation: True\n  mainjob:\n    status:\n      raw: 1\n      {status}\n"
        f"    executable:\n      file_name: /opt/p\n  jobids:\n    condor: {job}\n  files:\n{files}"
        f"    stderr:\n      data: |\n        {stderr}\n    metadata:\n      size: 0\n"
    )


def xml_record(status='regular exitcode="0"', stderr="", job="7.0", files=""):
    return (
        f'<invocation version="2.3">\n<mainjob><status raw="1"><{status}/></status>\n'
        f'<statcall error="0"><file name="/opt/p"/></statcall></mainjob><jobids condor="{job}"/>\n'
        f'{files}<statcall error="0" id="stderr"><data>{stderr}</data></statcall>\n</invocation>\n'
    )


@pytest.mark.parametrize(
    ("ending", "stderr", "cause"),
    [
        ({"exit_code": 1}, "", "exit_code"),
        ({"exit_code": 127}, "", "missing_executable"),
        (
            {"exit_code": 127},
            "a.sh: line 1: tool.v2: No such file or directory",
            "missing_executable",
        ),
        ({"exit_code": 126}, "", "permission"),
        ({"exit_code": 139}, "", "signal"),
        ({"signal": 11}, "cat: a.conf: No such file or directory", "signal"),
        ({"signal": 9}, "", "signal"),
        ({"signal": 9}, "oom-kill event in step", "out_of_memory"),
        ({"signal": 6}, "  what():  open a.txt: No such file or directory", "missing_input"),
        ({"signal": 24}, "", "time_limit"),
    ],
)
def test_the_ending_is_weighed_against_the_output(run, ending, stderr, cause):
    assert run({"a.err": stderr})("failed", **ending).cause == cause


def test_standard_output_counts_when_standard_error_says_nothing(run):
    found = run({"a.err": "bye", "a.out": "write: Disk quota exceeded"})("failed", exit_code=1)
    assert (found.cause, os.path.basename(found.file)) == ("out_of_space", "a.out")


def test_a_success_is_not_diagnosed_from_what_it_printed(run):
    noisy = run({"a.err": "cat: a.conf: No such file"}, text="JOB a s.sub\nSCRIPT POST a ok.sh")
    assert noisy("succeeded") is None
    found = noisy("post_failed", signal=9)
    assert (found.cause, found.subject) == ("script", "ok.sh")


def test_a_post_script_that_repeats_the_jobs_failure_takes_its_cause(run):
    failing = run({"a.err": "MemoryError"})
    failing("failed", exit_code=1)
    assert failing("post_failed", exit_code=1).cause == "out_of_memory"


def test_only_the_end_of_a_huge_file_is_read(run, tmp_path):
    huge = run()
    with open(tmp_path / "a.err", "wb") as file:
        file.seek(10 << 30)
        file.write(b"\nsort: No space left on device\n")
    assert huge("failed", exit_code=1).line == "sort: No space left on device"
    (tmp_path / "a.err").unlink()


def test_a_log_without_a_submit_file_has_its_error_file_beside_it(write):
    job = Catalog().cluster(write({"7_0.err": "MemoryError"}) / "7_0.log", None, "7.0")
    failed = Transition(0, "failed", job="7.0", exit_code=1)
    Diagnoser(DiagnosisSettings()).diagnose(failed, job, live=False)
    assert failed.diagnosis.cause == "out_of_memory"


@pytest.mark.parametrize(
    ("stderr", "cause", "subject"),
    [
        ("a.sh: line 2: fold: command not found", "missing_executable", "fold"),
        ("mv: cannot stat 'a.h5': No such file or directory", "missing_output", "a.h5"),
        ("all done", "missing_output", "a.h5"),
    ],
)
def test_a_missing_output_may_be_only_a_symptom(run, stderr, cause, subject):
    found = run({"a.err": stderr})("held", code=13, subcode=2, reason=NO_OUTPUT)
    assert (found.cause, found.subject, found.permanent) == (cause, subject, True)


def test_a_declared_exit_code_is_a_success_outside_a_dag(run, tmp_path):
    node = run(submit="success_exit_code = 3\nlog = j.log\nqueue")
    assert node.event("failed", exit_code=3).event == "failed"
    job = Catalog().cluster(tmp_path / "j.log", None, "7.0")
    for code, event in (3, "succeeded"), (1, "failed"):
        ended = Transition(0, "failed", job="7.0", exit_code=code)
        node.diagnoser.diagnose(ended, job, live=False)
        assert ended.event == event


def test_an_input_that_is_the_program_is_a_missing_executable(run):
    reason = "SHADOW failed to send: reading from file /opt/p: (errno 2) No such file"
    assert run()("held", code=13, reason=reason).cause == "missing_executable"


def test_holds_removals_and_refusals(run):
    job = run()
    assert job("held", code=15, reason="submitted on hold at user's request").expected
    assert job("removed", reason="via condor_rm (by user ann)").cause == "user"
    assert job("removed", reason="Node Error: DAG node a failed (by user ann)") is None
    assert job("removed", reason="removed because <OtherJobRemoveRequirements = x> fired") is None
    assert job("submit_failed", reason="proxy has expired").cause == "proxy_expired"
    assert job("submit_failed", reason="Parse error in expression").cause == "submit"
    assert job("evicted") is None


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (yaml_record("regular_exitcode: 3", "bad row"), ("exit_code", 3, None, None)),
        (yaml_record("signalled_signal: 11"), ("signal", None, 11, None)),
        (yaml_record("failure_error: 2   No such"), ("missing_executable", 127, None, "/opt/p")),
        (
            yaml_record(files='    f.h5:\n      error: 2\n      lfn: "f.h5"\n'),
            ("missing_output", None, None, "f.h5"),
        ),
        (
            "batch prologue\n"
            + yaml_record() * 39
            + yaml_record("regular_exitcode: 1", "MemoryError"),
            ("out_of_memory", 1, None, None),
        ),
        (
            xml_record('regular exitcode="1"', "ls: cannot access &apos;a.b&apos;: No such file"),
            ("missing_input", 1, None, "a.b"),
        ),
        (xml_record() + xml_record('signalled signal="6"'), ("signal", None, 6, None)),
        (xml_record('failure error="13"'), ("permission", 127, None, "/opt/p")),
        (
            xml_record(files='<statcall error="2" id="final" lfn="f.h5"></statcall>'),
            ("missing_output", None, None, "f.h5"),
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_a_record_overrules_a_reported_success(run, record, expected):
    found = run({"a.out.000": record}, KICKSTART)("succeeded")
    assert (found.cause, found.exit_code, found.signal, found.subject) == expected


def test_a_jobs_own_text_cannot_pose_as_its_status(run):
    record = yaml_record(stderr="x\n        - invocation: True\n              regular_exitcode: 1")
    assert run({"a.out": record}, KICKSTART)("succeeded") is None


def test_entities_and_aliases_are_not_expanded(run):
    doctype = '<!DOCTYPE a [<!ENTITY b "boom"><!ENTITY c "&b;&b;">]>\n'
    xml = doctype + xml_record('regular exitcode="1"', "error &c;")
    assert run({"a.out": xml}, KICKSTART)("failed", exit_code=1).line == "error &c;"
    yaml = "- &b [boom]\n" + yaml_record("regular_exitcode: 1", "error *b")
    assert run({"a.out": yaml}, KICKSTART)("failed", exit_code=1).line == "error *b"


@pytest.mark.parametrize(
    ("submit", "files", "missing"),
    [
        (KICKSTART, {"a.out.000": "batch epilogue"}, True),
        (KICKSTART, {}, False),
        (PEGASUS, {"a.out.000": "", "a.err.000": ""}, True),
        (PEGASUS + "output = /dev/null", {}, True),
        (PEGASUS, {"a.out.000": "results"}, False),
        (PLAIN, {"a.out": ""}, False),
    ],
)
def test_a_missing_record(run, submit, files, missing):
    found = run(files, submit)("succeeded")
    assert bool(found and found.record_missing) == missing


def test_each_attempt_is_diagnosed_from_its_own_record(run):
    files = {
        "a.out.000": yaml_record("regular_exitcode: 1", "MemoryError", job="2.0"),
        "a.out.001": yaml_record("regular_exitcode: 1", "Disk quota exceeded", job="7.0"),
        "a.out.002": yaml_record(job="9.0"),
    }
    rescued = run(files, KICKSTART)
    assert rescued("failed", job="7.0", exit_code=1).cause == "out_of_space"
    assert rescued("succeeded", job="9.0") is None


def test_a_record_of_another_attempt_is_ignored(run):
    files = {"a.out.000": yaml_record("regular_exitcode: 1", job="2.0"), "a.out.001": ""}
    found = run(files, KICKSTART)("succeeded", job="9.0")
    assert (found.record_missing, found.exit_code) == (True, None)


DECLARES = PLAIN + "transfer_output_files = $(JOB).h5\n"
FAMILY = "JOB a s.sub\nJOB b s.sub\nPARENT a CHILD b\n"


def test_a_declared_output_is_checked_as_the_job_ends(run):
    assert run(submit=DECLARES)("succeeded", live=True).missing_outputs == ("a.h5",)
    assert run(submit=DECLARES + "should_transfer_files = YES")("succeeded", live=True) is None
    assert run((), DECLARES, "JOB a s.sub\nSCRIPT POST a mv")("succeeded", live=True) is None
    remapped = DECLARES + 'transfer_output_remaps = "a.h5 = out/b.h5"'
    assert run({"out/b.h5": ""}, remapped)("succeeded", live=True) is None


def test_in_an_old_run_a_child_must_have_missed_the_output(run):
    assert run(submit=DECLARES, text=FAMILY)("succeeded") is None
    missed = run({"b.err": "cat: a.h5: No such file or directory"}, DECLARES, FAMILY)
    assert missed("succeeded").missing_outputs == ("a.h5",)


@pytest.mark.parametrize("deleted_later", [False, True])
def test_in_an_old_run_siblings_count_unless_the_folder_changed(run, tmp_path, deleted_later):
    files = dict.fromkeys(("x.h5", "y.h5", "a.err", "w.dag.nodes.log"), "")
    old = run(files, DECLARES, "JOB x s.sub\nJOB y s.sub\nJOB a s.sub")
    if deleted_later:
        os.utime(tmp_path, (time.time() + 3600,) * 2)
    assert [old("succeeded", node) for node in "xy"] == [None, None]
    assert (old("succeeded") is None) == deleted_later


def test_nothing_secret_leaves(run):
    stderr = "+ tool hunter2\nlogin --password 'hunter2.x': Permission denied\nKEY=hunter2\n"
    job = run({"a.err": stderr})
    reason = "Failed to execute '/opt/p' with arguments hunter2: (errno=2: 'No such file')"
    for event in job.event("failed", exit_code=1), job.event("held", reason=reason):
        assert event.diagnosis.line
        assert b"hunter2" not in msgspec.json.encode(event)


def test_excerpts_can_be_turned_off(run):
    quiet = run({"a.err": "cat: patient7.csv: No such file"}, settings=DiagnosisSettings(False))
    event = quiet.event("failed", exit_code=1)
    assert event.diagnosis.cause == "missing_input"
    assert b"patient7" not in msgspec.json.encode(event)


def test_the_author_of_a_submit_file_must_be_able_to_read_what_it_names(write):
    need(os.geteuid() == 0, "root, to make other users' files")
    folder = write({"w.dag": "JOB a s.sub", "s.sub": PLAIN, "a.err": "error: root's secret"})
    trust_directory(folder)
    (folder / "a.err").chmod(0o600)
    assert Run(Catalog().dag(folder / "w.dag", 0))("failed", exit_code=1).line
    os.chown(folder / "s.sub", 61001, 61001)
    assert Run(Catalog().dag(folder / "w.dag", 0))("failed", exit_code=1).line is None


def test_a_read_that_hangs_holds_up_no_other_job(run, monkeypatch):
    jobs = run({"b.err": "MemoryError"}, text=FAMILY)
    hanging, mended, read_tail = Event(), Event(), job_output.read_tail

    def read(path, *rest):
        if path.endswith("a.err"):
            hanging.set()
            mended.wait()
        return read_tail(path, *rest)

    monkeypatch.setattr(job_output, "read_tail", read)
    with ThreadPoolExecutor(2) as threads:
        try:
            threads.submit(jobs, "failed", "a", exit_code=1)
            assert hanging.wait(30)
            other = threads.submit(jobs, "failed", "b", exit_code=1)
            assert other.result(30).cause == "out_of_memory"
        finally:
            mended.set()


def test_a_site_adds_rules(run, write):
    rule = "[[diagnosis.rules]]\npattern = '{}'\ncause = 'licence'\nadvice = 'Wait.'\n".format
    folder = write({"a.toml": rule(r"no seat for (?P<subject>\w+)"), "bad.toml": rule("(?=a)")})
    settings = load_settings(folder / "a.toml", environ={}).diagnosis
    job = run({"a.err": "No seat for ansys: Permission denied"}, settings=settings)
    for found in job("failed", exit_code=1), job("held", reason="no seat for ansys"):
        assert (found.cause, found.subject, found.advice) == ("licence", "ansys", "Wait.")
    with pytest.raises(InputError, match="not valid RE2"):
        load_settings(folder / "bad.toml", environ={})


@pytest.mark.parametrize(
    "side_job",
    [
        (
            "<mainjob>",
            '<setup start="1"><status raw="256"><regular exitcode="1"/></status></setup>',
        ),
        ("  mainjob:", "  cleanup:\n    status:\n      raw: 256\n      regular_exitcode: 1\n"),
    ],
)
def test_a_failed_setup_or_cleanup_job_does_not_fail_the_record(run, side_job):
    main, side = side_job
    record = (xml_record() if "<" in main else yaml_record()).replace(main, side + main)
    assert run({"a.out": record}, KICKSTART)("succeeded") is None


def test_kickstart_may_keep_standard_error_as_cdata(run):
    record = xml_record('regular exitcode="1"', "<![CDATA[ValueError: a &lt; b]]>")
    assert run({"a.out": record}, KICKSTART)("failed", exit_code=1).line == "ValueError: a &lt; b"


def test_a_crash_in_a_record_that_exited_0_is_found(run):
    record = yaml_record(stderr="Segmentation fault (core dumped)")
    assert run({"a.out": record}, KICKSTART)("succeeded").crashed


def test_a_script_is_quoted_from_its_own_part_of_the_debug_file(run):
    now = int(time.time())
    runs = [("a", now - 900, "KeyError: 1"), ("a", now, "KeyError: 2"), ("b", now, "KeyError: 3")]
    text = "".join(
        f"*** Node={node} Type=PRE ExitCode=1 Completion={ended} Cmd='p.sh secret'\n{line}\n"
        for node, ended, line in runs
    )
    started = run({"pre.txt": text}, text="JOB a s.sub\nSCRIPT DEBUG pre.txt ALL PRE a p.sh")
    found = started("pre_failed", job=None, exit_code=1)
    assert (found.cause, found.line) == ("script", "KeyError: 2")


@pytest.mark.parametrize(("user", "cause"), [("alice", "user"), ("condor", "out_of_memory")])
def test_the_words_of_a_removal_count_only_if_the_site_wrote_them(run, user, cause):
    assert run()("removed", reason=f"used too much memory (by user {user})").cause == cause
