"""Builds the settings from a file, then the environment, then options."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from condorwatch.errors import InputError
from condorwatch.settings import Settings

ENV_PREFIX = "CONDORWATCH_"
# Variables named after an option, and the settings that they stand for.
OPTION_KEYS = {
    "brokers": "kafka.brokers",
    "prefix": "kafka.prefix",
    "timezone": "logs.timezone",
    "name": "ship.name",
    "state_dir": "state_dir",
}
MAX_FILE_SIZE = 16 << 20  # room for a route for every user; it also stops a read of /dev/zero
_SETTINGS_TYPE = inspect.type_info(Settings)


def load_settings(
    file: Path | None = None,
    options: Mapping[str, object] | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Settings:
    """`options` maps dotted keys, such as `kafka.brokers`, to values; None means not given."""
    tree = _read(file) if file else {}
    _check_keys(tree, _SETTINGS_TYPE, "")
    for key, value in [*_from_environment(environ), *(options or {}).items()]:
        if value is not None:
            *tables, last = key.split(".")
            table = tree
            for name in tables:
                table = table.setdefault(name, {})
            table[last] = value
    try:
        return msgspec.convert(tree, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise InputError(f"Bad setting {key.rstrip('`')}: {problem}.") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_FILE_SIZE + 1)
        if len(text) > MAX_FILE_SIZE:
            raise InputError(f"The settings file {file} is too large: the limit is 16 MiB.")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The settings file {file} is not UTF-8; save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"The settings file {file} is nested too deeply.") from None
    except ValueError as error:  # also an integer with thousands of digits
        raise InputError(f"The settings file {file} is not valid TOML: {error}.") from None


def _keys(expected: inspect.Type = _SETTINGS_TYPE, path: str = "") -> Iterator[str]:
    if isinstance(expected, inspect.StructType):
        for field in expected.fields:
            yield from _keys(field.type, f"{path}{field.encode_name}.")
    else:
        yield path[:-1]


def _check_keys(value: object, expected: inspect.Type, path: str) -> None:
    if isinstance(expected, inspect.CollectionType) and isinstance(value, list):
        for item in value:
            _check_keys(item, expected.item_type, path)
    elif isinstance(expected, inspect.StructType):
        if not isinstance(value, dict):
            raise InputError(f"Bad setting {path[:-1]}: it must be a table.")
        fields = {field.encode_name: field.type for field in expected.fields}
        for key, item in value.items():
            if key not in fields:
                raise InputError(
                    f"Unknown setting {path}{key}; the nearest is {_nearest(key, path, fields)}."
                )
            _check_keys(item, fields[key], f"{path}{key}.")


def _nearest(key: str, path: str, siblings: Mapping[str, object]) -> str:
    """Looks in every table, because a key is as often misplaced as misspelt."""
    known = {name.rpartition(".")[2]: name for name in _keys()}
    known |= {name: path + name for name in siblings}
    return known[get_close_matches(key.lower(), known, n=1, cutoff=0)[0]]


def _from_environment(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    known = OPTION_KEYS | {key.replace(".", "_"): key for key in _keys()}
    for variable in sorted(name for name in environ if name.startswith(ENV_PREFIX)):
        name = variable.removeprefix(ENV_PREFIX).lower().replace("__", "_")
        if name == "config":  # it names the file
            continue
        if name in known:
            yield known[name], environ[variable]
            continue
        # Other programs set such variables too, so only a near miss is an error.
        near = [key for key in known if key.endswith(f"_{name}") and name not in ("port", "host")]
        if near := near or get_close_matches(name, known, n=1, cutoff=0.85):
            meant = ENV_PREFIX + near[0].upper()
            raise InputError(f"Unknown variable {variable}; the nearest is {meant}.")
