"""No kind of path gives away what its user could not read, and none blocks."""

import os
import shutil
import socket
import stat
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from condorwatch.producers.access import users
from condorwatch.producers.access.open import (
    beginnings,
    list_as,
    open_as,
    owner_of,
    trust_directory,
)
from tests.support.needs import need

ANN, BOB = 61001, 61002


def make(path, uid, mode, text=None):
    path.mkdir() if text is None else path.write_text(text)
    path.chmod(mode)
    os.chown(path, uid, uid)
    return path


def link(path, target, uid):
    path.symlink_to(target)
    os.lchown(path, uid, uid)
    return path


def read(path, *uids):
    try:
        with open_as(path, *uids) as file:
            return file.read().decode()
    except OSError:
        return None


@pytest.fixture(params=["kernel", "kernel without openat2", "mode bits"])
def site(request, monkeypatch):
    """A folder that all can search, with a home for Ann and a secret of root's and of Bob's."""
    need(os.geteuid() == 0, "root, to make other users' files")
    if request.param == "mode bits":
        monkeypatch.setattr(users, "_SETGROUPS_HERE", None)
    if request.param == "kernel without openat2":
        monkeypatch.setattr("condorwatch.producers.access.open._OPENAT2", -1)
    top = Path(tempfile.mkdtemp(dir="/tmp"))
    top.chmod(0o755)
    make(top / "ann", ANN, 0o700)
    make(top / "root.key", 0, 0o640, "secret")
    make(top / "bob.key", BOB, 0o600, "secret")
    make(make(top / "private", 0, 0o700) / "open.txt", 0, 0o644, "secret")
    yield top
    shutil.rmtree(top)


def test_users_read_their_own_and_public_files(site):
    own = make(site / "ann/job.err", ANN, 0o600, "mine")
    public = make(site / "public", BOB, 0o644, "ours")
    assert read(own, ANN) == read(link(site / "ann/again", "../ann/job.err", ANN), ANN) == "mine"
    assert read(link(site / "ann/shared", public, ANN), ANN) == "ours"
    assert sorted(list_as(site / "ann", ANN)) == ["again", "job.err", "shared"]
    assert read(own, ANN, BOB) is None


@pytest.mark.parametrize("secret", ["root.key", "bob.key", "private/open.txt"])
def test_no_path_leads_to_a_secret(site, secret):
    trust_directory(site / "ann")
    assert read(site / secret, ANN) is None
    assert read(site / "ann/.." / secret, ANN) is None
    to_file = link(site / "ann/job.err", site / secret, ANN)
    through_folder = link(site / "ann/logs", site, ANN) / secret
    assert owner_of(to_file) == ANN
    for uid in (ANN, None, 0, os.stat(to_file).st_uid):
        assert read(to_file, uid) is None
        assert read(through_folder, uid) is None


@pytest.mark.parametrize("secret", ["root.key", "bob.key"])
def test_a_hard_link_gives_nothing(site, secret):
    os.link(site / secret, path := site / "ann/job.log")
    assert read(path, ANN) is None
    assert read(path, owner_of(path)) is None


def test_the_beginnings_of_files_are_read_with_the_rights_of_their_folders_owner(site):
    make(site / "ann/own.txt", ANN, 0o600, "mine, and more")
    os.link(site / "root.key", site / "ann/hard")
    link(site / "ann/soft", site / "root.key", ANN)
    os.mkfifo(site / "ann/pipe")
    names = ["own.txt", "hard", "soft", "pipe", "gone"]
    expected = [b"mine", None, b"", b"", None] if users._SETGROUPS_HERE else [None] * 5
    assert beginnings(str(site / "ann"), ANN, names, 4) == expected


def test_a_private_folder_is_not_listed(site):
    with pytest.raises(PermissionError):
        list_as(site / "private", ANN)


def test_a_copy_in_a_private_folder_is_read_once_the_operator_names_it(site):
    run = make(site / "private/run", 0, 0o700)
    log = make(run / "job.log", ANN, 0o600, "events")
    assert read(log, ANN) is None
    trust_directory(run)
    assert read(log, ANN) == "events"
    assert list_as(run, ANN) == ["job.log"]
    assert read(make(run / "root.key", 0, 0o600, "secret"), ANN) is None
    assert read(run / "../open.txt", ANN) is None
    assert read(link(run / "job.err", "../open.txt", ANN), ANN) is None
    assert read(link(run / "job.out", site / "private/open.txt", ANN), ANN) is None


def test_a_device_is_refused(site):
    os.mknod(path := site / "ann/job.err", stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
    assert read(path, ANN) is None


def test_a_race_gives_nothing_and_blocks_nothing(site):
    home, stop = site / "ann", threading.Event()
    path = make(home / "job.err", ANN, 0o600, "mine")
    makers = (
        lambda new: link(make(home / "staging", 0, 0o700) / "x", site / "root.key", ANN).rename(
            new
        ),
        lambda new: (os.rmdir(home / "staging"), os.mkfifo(new)),
        lambda new: make(new, ANN, 0o600, "mine"),
    )

    def swap():
        while not stop.is_set():
            for maker in makers:
                maker(home / "new")
                os.replace(home / "new", path)

    with ThreadPoolExecutor(1) as pool:
        swapping = pool.submit(swap)
        seen = {read(path, uid) for uid in (ANN, None) * 1000}
        stop.set()
        swapping.result()
    assert seen <= {"mine", None}
    assert read(path, ANN) == "mine"


def test_threads_do_not_share_an_identity(site):
    own = make(site / "ann/job.err", ANN, 0o600, "mine")
    groups = os.getgroups()
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda uid: read(own, uid), (ANN, BOB, None) * 200))
    assert seen == ["mine", None, "mine"] * 200
    assert (site / "root.key").read_text() == "secret"
    assert os.getgroups() == groups


def test_only_regular_files_are_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("fifo")
    os.symlink("loop", "loop")
    os.symlink("/proc/self/status", "process")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        for name in ("fifo", "loop", "process", "socket", ".", "a\0b", "\ud800", "x" * 5000):
            assert read(name, None) is None
