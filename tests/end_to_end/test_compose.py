"""What can be checked of compose/ without a container engine or a running systemd."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from condorwatch.settings import Settings
from condorwatch.settings.load import load_settings
from tests.support.needs import need

COMPOSE = Path(__file__).parents[2] / "compose"
SETTINGS = COMPOSE / "condorwatch.toml"


def run(program, *arguments, **options):
    need(shutil.which(program), program)
    done = subprocess.run([program, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def configuration(*files):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    works = shutil.which(command[0]) and not subprocess.run([*command, "version"]).returncode
    need(works, "Docker Compose")
    options = [
        *(f"--file={file}" for file in files),
        "--profile=example",
        "config",
        "--format=json",
    ]
    env = os.environ | {"DASHBOARD_TOKEN": "x" * 16, "KAFKA_HOST": "watch.example.org"}
    return json.loads(run(*command, *options, cwd=COMPOSE, env=env).stdout)


@pytest.fixture(scope="module")
def services():
    return configuration("compose.yaml", "nodes.yaml")["services"]


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "nodes.yaml"]])
def test_local_users_cannot_reach_what_has_error_lines_and_no_login(files):
    whole = configuration(*files)
    kafka, alertmanager = whole["services"]["kafka"], whole["services"]["alertmanager"]
    published = [port["target"] for each in (kafka, alertmanager) for port in each.get("ports", [])]
    assert published == ([9094] if "nodes.yaml" in files else [])
    private = whole["networks"]["private"]
    assert private["internal"]
    assert private["driver_opts"]["com.docker.network.bridge.inhibit_ipv4"] == "true"
    outside = [
        name for name, each in whole["services"].items() if "private" not in each["networks"]
    ]
    assert outside == ["grafana"]
    hosts = dict(re.findall(r"(\w+)://([^:]*):", kafka["environment"]["KAFKA_LISTENERS"]))
    hosts.pop("NODES", None)
    assert set(hosts.values()) == {"127.0.0.1", *kafka["networks"]["private"]["aliases"]}
    [alias] = alertmanager["networks"]["private"]["aliases"]
    assert f"--web.listen-address={alias}:9093" in alertmanager["command"]


def test_only_the_listener_for_nodes_is_open_to_the_network(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["target"] for port in ports if port.get("host_ip") != "127.0.0.1"] == [9094]
    assert services["kafka"]["environment"]["KAFKA_SSL_CLIENT_AUTH"] == "required"


def test_each_service_has_a_health_check_and_finds_its_files(services):
    assert all("healthcheck" in service for service in services.values())
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    files = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    assert all(file.exists() for file in files if file.name != "tls")


def test_each_service_s_variables_are_settings(services):
    ours = [service for service in services.values() if "build" in service]
    assert len(ours) == 4
    for service in ours:
        settings = load_settings(SETTINGS, environ=service["environment"])
        assert settings.kafka.brokers == "kafka:19092"


def test_the_example_settings_cover_every_section_with_its_true_defaults(tmp_path):
    def uncommented(pattern):
        (tmp_path / "all.toml").write_text(re.sub(pattern, "", SETTINGS.read_text(), flags=re.M))
        return tmp_path / "all.toml"

    assert load_settings(uncommented(r"^#(?=\w)(?!.*such as)"), environ={}) == Settings()
    everything = uncommented(r"^#(?=\w)")
    assert load_settings(everything, environ={}) != Settings()
    tables = tomllib.loads(everything.read_text())
    assert {name for name, keys in tables.items() if keys} == set(Settings.__struct_fields__)


def test_the_units_are_valid_and_hardened(tmp_path):
    for unit in (COMPOSE / "systemd").iterdir():
        copy = tmp_path / unit.name.replace("@", "@9642")
        copy.write_text(unit.read_text().replace("/opt/condorwatch", sys.prefix))
        assert copy.name not in run("systemd-analyze", "verify", "--man=no", copy).stderr
        run("systemd-analyze", "security", "--offline=true", "--threshold=40", copy)


def test_prometheus_and_alertmanager_accept_their_files():
    checked = run("promtool", "check", "config", COMPOSE / "prometheus" / "prometheus.yml")
    assert "rules found" in checked.stdout
    assert "1 receivers" in run("amtool", "check-config", COMPOSE / "alertmanager.yml").stdout
