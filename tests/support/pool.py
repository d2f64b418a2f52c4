"""A real HTCondor pool, from scripts/pool."""

import os
import random
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.needs import need

SCRIPT = Path(__file__).parents[2] / "scripts" / "pool"


class Pool:
    """Its users are alice and bob. Paths below `shared` are the same inside it and outside."""

    def __init__(self, directory):
        self.directory = directory
        self.shared = directory / "shared"
        self.env = {"CONDOR_CONFIG": str(directory / "client.conf"), "TZ": "UTC"}
        self.shell_history = []

    def script(self, action, *arguments, **options):
        command = [SCRIPT, action, self.directory, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    def run(self, *command, user="alice", cwd=None, check=True):
        """Runs a command on the access point, and returns what it printed."""
        done = self.script("run", *command, cwd=cwd, env=os.environ | {"POOL_USER": user})
        assert not (check and done.returncode), f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def shell(self, command, outside=False, **options):
        """Runs a command line as a person would paste it. condorwatch is installed `outside`."""
        self.shell_history.append(command)
        if not outside:
            return self.run("sh", "-c", command, **options)
        env = os.environ | self.env | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
        return subprocess.check_output(command, shell=True, text=True, env=env)

    def folder(self, files, name="run"):
        """A new folder that the users can write in, holding `files`: a text for each name."""
        # Letters only, because directories that differ by a number or a hash are one workflow.
        folder = self.shared / f"{name}-{''.join(random.choices('ghjkmnpqrstvwxyz', k=8))}"
        folder.mkdir()
        folder.chmod(0o1777)
        for file, text in files.items():
            if not (parent := (folder / file).parent).exists():
                parent.mkdir()
                parent.chmod(0o1777)
            (folder / file).write_text(text)
            (folder / file).chmod(0o755 if text.startswith("#!") else 0o644)
        return folder

    def clear(self, *folders):
        """Removes the jobs that were submitted from these folders."""
        ours = " || ".join(f'Iwd == "{folder}"' for folder in folders)
        self.run("condor_rm", "-constraint", ours, user="root", check=False)


@contextmanager
def started_pool():
    """The pool in TEST_POOL_DIR. One that is not up yet is started, and stopped afterwards."""
    need(os.geteuid() == 0, "root, to run an HTCondor pool")
    pool = Pool(Path(os.environ.get("TEST_POOL_DIR", "/var/tmp/condorwatch-pool")))
    if pool.script("run", "true").returncode == 0:
        yield pool
        return
    installed = (pool.directory / "root/usr/sbin/condor_master").exists()
    need(installed or shutil.which("debootstrap"), "debootstrap, to install an HTCondor pool")
    started = pool.script("up")
    need(started.returncode == 0, f"an HTCondor pool: {started.stderr[-2000:]}")
    try:
        yield pool
    finally:
        pool.script("down")


@pytest.fixture(scope="session")
def pool():
    with started_pool() as pool:
        yield pool
