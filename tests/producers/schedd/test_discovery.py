"""The collector against a real schedd, and against ones that are down or hung."""

import socket
import time
from contextlib import closing

import pytest

from condorwatch.errors import InputError
from condorwatch.producers.collector import Collector
from condorwatch.producers.schedd import earlier_jobs, poller
from condorwatch.producers.schedd.client import HISTORY_OVERLAP_S
from condorwatch.producers.schedd.workflow_of_ad import moved_dagman_out
from condorwatch.schema.transitions import PolicyVerdict
from condorwatch.settings import Settings
from condorwatch.settings.discovery import DiscoverySettings
from condorwatch.settings.logs import LogSettings
from tests.live.cases import dag, files_of, plain, shell
from tests.support.processes import free_port, wait_until

pytest.importorskip("htcondor2")

LOCAL = "universe = local"


class Stream:
    def __init__(self, paths=(), offsets=None, **discovery):
        quick = {"interval": 0.3, "grace": 1, "look_back": 2, "all_users": True} | discovery
        settings = Settings(discovery=DiscoverySettings(**quick), logs=LogSettings(timezone="UTC"))
        self.collector = Collector(paths, settings, offsets=offsets)
        self.close = self.collector.close
        self.all = []

    def read_all(self):
        self.all = [each for part in self.collector.read_all() for each in part]
        return self

    def wait(self, condition):
        def polled():
            self.all += [each for part in self.collector.poll() for each in part]
            return condition()

        return wait_until(polled)

    def of(self, folder, event=None):
        ids = {t.workflow for t in self.all if t.about and t.about.path == str(folder)}
        return [t for t in self.all if t.workflow in ids and event in (None, t.event)]

    def events(self, event):
        return [t for t in self.all if t.event == event]


@pytest.fixture
def submit(pool, monkeypatch, tmp_path):
    """Submits to the pool, which we see as if it had no global event log."""
    config = tmp_path / "client.conf"
    config.write_text(f"include : {pool.env['CONDOR_CONFIG']}\nEVENT_LOG =\nLOG = {tmp_path}\n")
    with config.open("a") as file:
        file.write(f"HISTORY = {pool.directory}/root/var/log/condor/history\n")
    monkeypatch.setenv("CONDOR_CONFIG", str(config))
    folders = []

    def submit(files, user="alice", until_gone=False):
        folders.append(folder := pool.folder(files))
        is_dag = "run.dag" in files
        command = ("condor_submit_dag", "run.dag") if is_dag else ("condor_submit", "job.sub")
        pool.run(*command, user=user, cwd=folder)
        query = ("condor_q", "-constraint", f'Iwd == "{folder}"', "-af", "Owner")
        wait_until(lambda: not until_gone or not pool.run(*query))
        return folder

    yield submit
    pool.clear(*folders)


@pytest.fixture
def no_schedd(monkeypatch, tmp_path):
    """A configuration with daemon logs, whose collector and schedd are not there."""
    (tmp_path / "config").write_text(
        f"LOG = {tmp_path}\nSPOOL = {tmp_path}\nSCHEDD_ADDRESS_FILE = {tmp_path}/address\n"
        f"SCHEDD_SUPER_ADDRESS_FILE = {tmp_path}/address\n"
        f"COLLECTOR_HOST = 127.0.0.1:{free_port()}\nNETWORK_INTERFACE = 127.0.0.1\n"
        "NETWORK_HOSTNAME = ap1.example.org\nNO_DNS = True\nDEFAULT_DOMAIN_NAME = example.org\n"
    )
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "config"))
    return tmp_path


def log_now(file, message):
    file.write_text(time.strftime("%m/%d/%y %H:%M:%S ", time.gmtime()) + message + "\n")


def test_a_job_without_any_log_is_told_from_its_ads(submit):
    with closing(Stream()) as stream:
        folder = submit(files_of({"job": shell("sleep 1; cat absent.csv", LOCAL)}), "bob")
        (failure,) = stream.wait(lambda: stream.of(folder, "failed"))
    events = [t.event for t in stream.of(folder)]
    assert events == ["workflow", "submitted", "started", "failed"]
    assert (failure.role, failure.diagnosis.cause) == ("queue", "missing_input")
    assert stream.of(folder, "workflow")[0].about.owner == "bob"


def test_the_history_has_what_came_and_went_unseen_and_its_log_is_let_go(submit):
    began = int(time.time())
    folder = submit(plain("exit 4", LOCAL), until_gone=True)
    with closing(Stream(look_back=0, offsets={"history": began + HISTORY_OVERLAP_S})) as stream:
        (failure,) = stream.wait(lambda: stream.of(folder, "failed"))
        assert (failure.role, failure.exit_code) == ("job", 4)
        stream.wait(lambda: failure.log not in stream.collector.live_logs())
    assert len(stream.of(folder, "submitted")) == 1


def test_a_long_history_comes_after_the_queue_and_is_still_read_from_its_logs(submit, monkeypatch):
    monkeypatch.setattr(earlier_jobs, "_MANY_ADS", 1)
    offsets = {"history": int(time.time()) + HISTORY_OVERLAP_S}
    ended = submit(plain("exit 4", LOCAL), until_gone=True)
    queued = submit(plain("true", "requirements = Memory < 0"))
    with closing(Stream(look_back=0, offsets=offsets)) as stream:
        stream.wait(lambda: stream.events("surveyed") or stream.of(ended, "failed"))
    (failure,), (waiting,) = stream.of(ended, "failed"), stream.of(queued, "submitted")
    assert (failure.role, failure.exit_code) == ("job", 4)
    assert stream.all.index(waiting) < stream.all.index(stream.of(ended, "submitted")[0])


def test_the_sites_release_policy_is_read_from_the_configuration(submit, monkeypatch):
    knob = "_CONDOR_SYSTEM_PERIODIC_RELEASE"
    monkeypatch.setenv(knob, "not ( an expression")
    monkeypatch.setenv(f"{knob}_NAMES", "Unset, Again")
    later = "time() - EnteredCurrentStatus > 590"
    monkeypatch.setenv(f"{knob}_Again", f"HoldReasonSubCode == 7 && NumJobStarts < 3 && {later}")
    hold = "periodic_hold = true\nrequirements = Memory < 0\nperiodic_hold_subcode = {}"
    folders = [submit(plain("true", hold.format(subcode))) for subcode in (7, 8)]
    with closing(Stream()) as stream:
        stream.wait(lambda: all(stream.of(folder, "held") for folder in folders))
    verdicts = [stream.of(folder, "held")[0].policy for folder in folders]
    assert verdicts == [PolicyVerdict("release", after=600, by_site=True), None]


def test_an_ordinary_user_sees_only_their_own_jobs(submit, monkeypatch):
    monkeypatch.setattr(poller, "user_name", lambda uid: "bob")
    theirs, ours = (submit(plain("true", "hold = true"), user) for user in ("alice", "bob"))
    stream = Stream(all_users=False).read_all()
    assert stream.of(ours, "submitted") and not stream.of(theirs)
    assert stream.of(ours, "held")[0].diagnosis.expected  # which its log does not show
    assert [t.event for t in stream.all[-3:]] == ["surveyed", "tick", "closed"]


def test_a_users_file_cannot_pass_for_a_daemons_log(submit):
    folder = submit(plain("true", "hold = true"))
    log_now(folder / "job.log", "The SCHEDD (pid 3) died due to signal 11")
    stream = Stream().read_all()
    assert not stream.events("daemon_fault")
    assert [t.role for t in stream.of(folder, "held")] == ["queue"]


def test_scan_and_watch_of_a_live_run_consult_the_queue(submit, pool):
    folder = submit(dag(a=shell("true", "requirements = Memory < 0")))
    selection = ("-constraint", f'Iwd == "{folder}" && DAGNodeName == "a"')
    wait_until(lambda: pool.run("condor_q", *selection, "-af", "Owner"))
    with closing(Stream([folder])) as watch:
        watch.wait(lambda: watch.of(folder, "submitted"))
        assert not Stream([folder]).read_all().events("vanished")
        pool.run(
            "condor_qedit", *selection, "DAGManNodesLog", '"/dev/null"', "Requirements", "true"
        )
        (lost,) = watch.wait(lambda: watch.events("vanished"))
    assert lost.node == "a"
    began = time.time()
    scan = Stream([folder]).read_all()
    assert [t.node for t in scan.events("vanished")] == ["a"]
    assert scan.events("tick")[0].time >= began


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ("-Outfile_dir logs -AutoRescue 1", "/runs/logs/a.dag.dagman.out"),
        ("-outfile_dir /scratch/my' 'logs/", "/scratch/my logs/a.dag.dagman.out"),
        ("-AutoRescue 1", None),
    ],
)
def test_the_ad_says_where_dagman_out_was_moved(options, path):
    ad = {"Iwd": "/runs", "Arguments": f"-Dag part/a.dag {options}"}
    assert moved_dagman_out(ad, "/runs/part/a.dag") == path


def test_a_schedd_that_is_down_is_a_fault_and_daemon_logs_go_on(no_schedd):
    (no_schedd / "ce").mkdir()
    (no_schedd / "ce.conf").write_text(f"LOG = {no_schedd}/ce\n")
    with (no_schedd / "config").open("a") as config:
        config.write("DAEMON_LIST = MASTER SCHEDD\n")
    with closing(Stream(ce_config=str(no_schedd / "ce.conf"), look_back=60)) as stream:
        (fault,) = stream.wait(lambda: stream.events("fault"))
        log_now(no_schedd / "MasterLog", "The SCHEDD (pid 3) died due to signal 11")
        log_now(no_schedd / "ce/GridmanagerLog.pilot", "[8] (4.0) blah_job_submit() failed: no")
        stream.wait(lambda: len(stream.events("daemon_fault")) == 2)
    assert fault.detail["subject"] == "schedd"
    assert stream.events("tick")


def test_a_hung_schedd_is_a_fault_and_delays_nothing(no_schedd):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        version = "$CondorVersion: 24.0.1 2024-10-31 BuildID: 1 $\n$CondorPlatform: X86_64-Linux $"
        (no_schedd / "address").write_text(f"<127.0.0.1:{silent.getsockname()[1]}>\n{version}\n")
        log_now(no_schedd / "MasterLog", "The SCHEDD (pid 3) was killed because it hung")
        with closing(Stream(timeout=1, look_back=60)) as stream:
            (fault,) = stream.wait(lambda: stream.events("fault"))
    assert "has not answered in 1 s" in fault.reason
    assert stream.events("daemon_fault")


def test_without_htcondor_there_is_nothing_to_discover(monkeypatch, tmp_path):
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="name a path"):
        Stream()


def test_watch_without_paths_reports_a_failed_job(submit, spawn):
    quick = {"CONDORWATCH_DISCOVERY_INTERVAL": "0.3", "CONDORWATCH_DISCOVERY_LOOK_BACK": "30"}
    watch = spawn("watch", env=quick | {"TZ": "UTC"})
    job = f"{LOCAL}\nexecutable = fail.sh\nlog = job.log\nqueue\n"
    submit({"job.sub": job, "fail.sh": "#!/bin/sh\nexit 57\n"})
    wait_until(lambda: "failed: exit code 57" in watch.output)
    assert watch.stop() == 0
