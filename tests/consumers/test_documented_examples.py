"""Runs the examples of three pages of the docs, with our own servers in place of theirs."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import condorwatch
from condorwatch.cli.main import main
from tests.support.alerts import make_alert, publish
from tests.support.needs import need
from tests.support.processes import wait_until

ROOT = Path(__file__).parents[2]


def examples(page, language, **replacements):
    text = (ROOT / "docs" / page).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page, **replacements):
    return [
        shlex.split(line) for line in "".join(examples(page, "sh", **replacements)).splitlines()
    ]


def output_of(command):
    result = CliRunner().invoke(main, command[1:], catch_exceptions=False)
    assert result.exit_code == (1 if command[1] == "scan" else 0), (command, result.output)
    assert result.output, command
    return result.output


@pytest.fixture
def use(monkeypatch, tmp_path):
    monkeypatch.setattr("condorwatch.broker.workers.PROMPT_RESTART_S", 0)  # no worker will return

    def point_at(kafka):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("CONDORWATCH_BROKERS", kafka.brokers)
        monkeypatch.setenv("CONDORWATCH_PREFIX", kafka.prefix)

    return point_at


def test_subscribing(kafka, use, spawn):
    need(shutil.which("kcat"), "kcat")
    use(kafka)
    publish(kafka, make_alert())
    ours = {"localhost:9092": kafka.brokers, "condorwatch.alerts": f"{kafka.prefix}.alerts"}
    ours |= {'"ops"': f'"{kafka.prefix}.ops"', "my-script": f"{kafka.prefix}.script"}
    (program,) = examples("subscribing.md", "python", **ours)
    for arguments in (
        ["-uc", program],
        [ROOT / "examples/consumer.py", kafka.brokers, kafka.prefix],
    ):
        with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
            try:
                assert b"problem a" in process.stdout.readline()
            finally:
                process.kill()
    for command in commands("subscribing.md", **ours):
        if command[0] == "kcat":
            assert json.loads(subprocess.check_output(command))["summary"] == "problem a"
        elif "--follow" in command:
            follower = spawn(*command[1:])
            wait_until(lambda follower=follower: "problem a" in follower.output)
        else:
            assert "problem a" in output_of(command)


def test_notifying(kafka, use, spawn, mail, web):
    use(kafka)
    ours = {
        "mail.example.org": f"127.0.0.1:{mail.port}",
        "alertmanager.example.org:9093": web.address,
        "chat.example.org": web.address,
        "https://hooks.example.org": f"http://{web.address}",
    }
    settings = "".join(examples("notifying.md", "toml", **ours))
    assert set(re.findall(r"://([^:/?]+)", settings)) == {"127.0.0.1"}
    Path("notify.toml").write_text(settings)
    trial, service = [each for each in commands("notifying.md") if each[1] == "notify"]
    assert output_of(trial).count("delivered") == 4

    publish(kafka, make_alert(severity="critical"))
    spawn(*service[1:], env={"CONDORWATCH_NOTIFY_WAIT": "0"})
    wait_until(lambda: len(mail.mails) == 2 and len(web.posts) >= 5)
    assert mail.mails[1][0] == ["alice@example.org"]


def test_the_ticket_leads_to_its_cause_in_three_commands(site, use):
    use(site)
    day = next(condorwatch.subscribe(owner="bob")).started.astimezone().date()
    ours = {"--owner alice": "--owner bob", "2026-03-03": str(day)}
    runs, of_run, of_job = commands("investigating.md", **ours)[:3]
    run_id = re.search(r"sweep +(\w{8}) .* 0/50 +50 +failed +exit code", output_of(runs))[1]
    report = output_of([*of_run[:-1], run_id])
    assert "says    oops" in report
    job = re.search(r"exit code, as in (\S+)", report)[1]
    assert re.search(r"failed +exit code 3; oops", output_of([*of_job[:-1], job]))


def test_investigating(site, use, prefix):
    use(site)
    alert = next(condorwatch.subscribe(kind="job_failed"))
    (settings,) = examples("investigating.md", "toml")
    Path("other.toml").write_text(settings)
    # The recorded runs are older than a week.
    ours = {"9f2c41d0": alert.id[:8], "trial": prefix, "7d": "2000-01-01", "ap1": "ap2"}
    for command in commands("investigating.md", **ours)[3:]:
        assert "No alerts" not in output_of(command)
