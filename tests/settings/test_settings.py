import subprocess
import sys

import pytest

from condorwatch.errors import InputError
from condorwatch.settings.load import load_settings


@pytest.fixture
def load(tmp_path):
    def load(text, options=None, **environ):
        file = tmp_path / "settings.toml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(file, options, environ)

    return load


def test_options_override_variables_which_override_the_file(load):
    text = '[kafka]\nbrokers = "file:1"\nprefix = "file"\n[detection]\nretry_limit = 9'
    settings = load(
        text,
        {"kafka.prefix": "option", "kafka.brokers": None},
        CONDORWATCH_BROKERS="variable:1",
        CONDORWATCH_PREFIX="variable",
        CONDORWATCH_DETECTION_SENSITIVITY="1.5",
    )
    assert (settings.kafka.brokers, settings.kafka.prefix) == ("variable:1", "option")
    assert (settings.detection.retry_limit, settings.detection.sensitivity) == (9, 1.5)


def test_a_file_saved_on_windows_is_the_same(load):
    assert load("\ufeff[detection]\r\nretry_limit = 9\r\n") == load("detection.retry_limit=9")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[detection]\nsensitivty = 2", "nearest is detection.sensitivity"),
        ('brokers = "a:1"', "nearest is kafka.brokers"),
        ("[[detection.limits]]\nrunn = 5", "nearest is detection.limits.run"),
        ("[detection]\nsensitivity = 99", "Bad setting detection.sensitivity"),
        ("kafka = 3", "must be a table"),
        ("[detection", "not valid TOML"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_its_fault(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_misspelt_variable_is_an_error_and_a_strangers_is_not(load):
    with pytest.raises(InputError, match="CONDORWATCH_BROKERS"):
        load("", CONDORWATCH_BROKER="a:1")
    assert load("", CONDORWATCH_SERVICE_HOST="a", CONDORWATCH_CONFIG="b") == load("")


@pytest.mark.parametrize(
    "text", [" " * (17 << 20), "a = " + "[" * 5000, "a = " + "1" * 5000], ids=len
)
def test_an_absurd_settings_file_is_a_clear_error(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match="The settings file"):
        load_settings(tmp_path / "a.toml", environ={})


def test_a_settings_file_without_an_end_is_a_clear_error():
    limited = 'ulimit -v 2000000; exec "$0" -m condorwatch scan . --config /dev/zero'
    done = subprocess.run(["sh", "-c", limited, sys.executable], capture_output=True, text=True)
    assert done.returncode == 2
    assert "/dev/zero is too large" in done.stderr
