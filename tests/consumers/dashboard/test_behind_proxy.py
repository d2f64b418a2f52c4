"""nginx, with TLS and a login, in front of the dashboard of a real pool's jobs."""

import html
import os
import re
import shutil
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from base64 import b64encode
from collections import Counter
from contextlib import closing, contextmanager
from urllib.parse import urljoin

import pytest

from condorwatch.consumers.past_runs import read_runs
from tests.live.servers import make_certificates
from tests.support.browser import kind_of
from tests.support.deployment import Deployment
from tests.support.needs import need
from tests.support.processes import free_port, wait_until
from tests.support.views import address_of, fetch

pytest.importorskip("htcondor2")

# The `location` is the one in docs/dashboard.md.
NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/valid.pem; ssl_certificate_key {folder}/key.pem;
    location /condorwatch/ {{
      auth_basic condorwatch;
      auth_basic_user_file {folder}/users;
      proxy_set_header X-Forwarded-User $remote_user;
      proxy_pass {dashboard};
    }}
  }}
}}
"""
PAGES = {"site", "workflow", "alert", "jobs", "job", "runs", "report"}
# The pool also has other tests' jobs, and the filters of a page combine into many addresses.
MOST_OF_A_KIND = 6


class Visitor:
    def __init__(self, user, certificate, password=None):
        login = b64encode(f"{user}:{password or user[::-1]}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}"}
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)

    def get(self, address, **headers):
        """The status, and the page without its style and script, once it has been read whole."""

        def whole():
            request = urllib.request.Request(address, headers=self._headers | headers)
            try:
                response = self._opener.open(request, timeout=60)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                text = re.sub(r"(?s)<(style|script)>.*?</\1>", "", response.read().decode())
            return not re.search(r"Reading [^<]*…", text) and (response.status, text)

        return wait_until(whole)

    def crawl(self, start, word):
        found, pages, kinds = [f"{start}?q={word}", start], {}, Counter()
        for address in found:
            status, pages[address] = self.get(address)
            assert status == 200, address
            for link in re.findall(r'<a [^>]*href="([^"]*)"', pages[address]):
                link = urljoin(address, html.unescape(link)).partition("#")[0]
                assert link.startswith(start), f"{link} leaves the proxy's path"
                if link not in found and kinds[kind_of(link)] < MOST_OF_A_KIND:
                    kinds[kind_of(link)] += 1
                    found.append(link)
        return pages


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def proxy_to(dashboard, folder):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    need(program and shutil.which("openssl"), "nginx and openssl")
    make_certificates(folder)
    users = ("alice", "bob", "carol")
    (folder / "users").write_text("".join(f"{each}:{{PLAIN}}{each[::-1]}\n" for each in users))
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, dashboard=dashboard))
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            wait_until(lambda: nginx.poll() is not None or is_listening(port))
            yield f"https://127.0.0.1:{port}/condorwatch/"
        finally:
            nginx.terminate()


@pytest.fixture
def folders(pool):
    """Each user has a job that fails. Everything of bob's says "walrus"."""
    found = {}
    for user, word in (("alice", "heron"), ("bob", "walrus")):
        description = f"universe = local\nexecutable = {word}.sh\nerror = {word}.err\n"
        description += f"log = {word}.log\nbatch_name = {word}-batch\nqueue\n"
        files = {
            f"{word}.sh": f"#!/bin/sh\nsleep 1\ncat {word}-absent.csv\n",
            f"{word}.sub": description,
        }
        found[user] = pool.folder(files, name=word)
        pool.run("condor_submit", f"{word}.sub", user=user, cwd=found[user])
    yield found
    pool.clear(*found.values())


def test_alice_finds_nothing_of_bobs_at_any_address(
    pool, folders, spawn, brokers, prefix, tmp_path
):
    with closing(Deployment(brokers, prefix, spawn, partitions=1)) as site:
        site.worker()
        settings = {"TRUSTED_PROXIES": "127.0.0.1", "ADMINS": "carol"}
        variables = {f"CONDORWATCH_DASHBOARD_{key}": value for key, value in settings.items()}
        dashboard = spawn("dashboard", "--port", 0, *site.options, env=variables)
        for user, folder in folders.items():
            query = ("condor_history", "-limit", 1, "-constraint", f'Iwd == "{folder}"')
            assert wait_until(lambda q=query: pool.run(*q, "-af", "Owner")).strip() == user
        # Without a path, the shipper finds the jobs and their owners by asking the schedd.
        discovery = {"CONDORWATCH_DISCOVERY_ALL_USERS": "true"}
        age = time.time() - (folders["alice"] / "heron.sub").stat().st_mtime
        discovery["CONDORWATCH_DISCOVERY_LOOK_BACK"] = str(age + 10)
        assert spawn("ship", "--once", *site.options, env=pool.env | discovery).wait() == 0

        def owners():
            return {run.workflow.path: run.owner for run in read_runs(site.kafka)}.items()

        wait_until(lambda: owners() >= {(str(path), user) for user, path in folders.items()})
        site.settle()
        ids = [
            each.id for each in (*site.alerts(), *site.workflows().values()) if each.owner == "bob"
        ]
        ids += [run.id for run in read_runs(site.kafka, owners=["bob"])]
    bobs = re.compile("|".join([r"\bbob\b", "walrus", *ids]))

    with proxy_to(address_of(dashboard), tmp_path) as start:
        certificate = tmp_path / "valid.pem"
        alice, bob, carol = (Visitor(name, certificate) for name in ("alice", "bob", "carol"))
        for visitor, word in ((alice, "heron"), (bob, "walrus")):
            own = re.compile(rf'(?s){word}-absent.csv.*href="workflow\?')
            wait_until(lambda v=visitor, w=word, own=own: own.search(v.get(f"{start}?q={w}")[1]))
        as_bob, as_admin = bob.crawl(start, "walrus"), carol.crawl(start, "walrus")
        as_alice = alice.crawl(start, "heron")
        for pages, word in ((as_bob, "walrus"), (as_admin, "walrus"), (as_alice, "heron")):
            assert {kind_of(address) for address, text in pages.items() if word in text} >= PAGES

        filtered = [f"{start}{page}?owner=bob" for page in ("", "runs", "report")]
        filtered.append(f"{start}?q=walrus")
        for address in {*as_bob, *as_admin, *as_alice, *filtered}:
            # The proxy must replace the name that she sends.
            status, text = alice.get(address, **{"X-Forwarded-User": "carol"})
            # The filters repeat what she typed herself.
            typed = r'<option[^>]*value="bob" selected>bob</option>|owner=bob|value="walrus"'
            text = re.sub(typed, "", text) if address in filtered else text
            assert status in (200, 404) and not bobs.findall(text), address

        assert Visitor("alice", certificate, password="wrong").get(start)[0] == 401
    assert fetch(address_of(dashboard)).status == 403
