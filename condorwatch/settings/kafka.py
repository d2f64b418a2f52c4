"""The `[kafka]` settings, which are the same for every command."""

import re
from typing import Annotated

from msgspec import Meta
from msgspec.structs import force_setattr

from condorwatch.settings.section import Section

MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
DEFAULT_PORT = 9092

_ADDRESS = re.compile(r"((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", re.A)
_PREFIX = re.compile(r"[\w.-]{1,200}", re.A)

Days = Annotated[float, Meta(gt=0, le=36500)]


class Secret(str):
    """A password that `repr` hides, because libraries log their configuration with it."""

    def __repr__(self) -> str:
        return "'***'"


class KafkaSettings(Section, frozen=True):
    """How to reach Kafka and log in, and how to create topics."""

    brokers: str = f"127.0.0.1:{DEFAULT_PORT}"  # always HOST:PORT,HOST:PORT once loaded
    prefix: str = "condorwatch"
    timeout: Annotated[float, Meta(ge=1, le=600)] = 10

    tls: bool | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: str | None = None
    key_password_file: str | None = None

    mechanism: str = MECHANISMS[0]
    username: str | None = None
    password: str | None = None
    password_file: str | None = None

    # These apply when a topic is created.
    partitions: Annotated[int, Meta(ge=1, le=1000)] = 6
    replication: Annotated[int, Meta(ge=1, le=100)] | None = None
    transitions_days: Days = 35
    alerts_days: Days = 90
    runs_days: Days = 400

    def __post_init__(self) -> None:
        addresses = self.brokers.replace(",", " ").split() or [""]
        force_setattr(self, "brokers", ",".join(map(_address, addresses)))
        force_setattr(self, "mechanism", self.mechanism.strip().upper())
        for key in ("password", "key_password"):
            if secret := getattr(self, key):
                force_setattr(self, key, Secret(secret))
                if getattr(self, f"{key}_file"):
                    raise ValueError(f"give {key} or {key}_file, not both")
        if not _PREFIX.fullmatch(self.prefix):
            raise ValueError(
                f"the prefix {self.prefix!r} must be 1 to 200 ASCII letters, digits, dots, "
                "dashes or underscores"
            )
        if self.mechanism not in MECHANISMS:
            raise ValueError(f"the mechanism must be one of {', '.join(MECHANISMS)}")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError(
                "a login needs both username and either password_file or the variable "
                "CONDORWATCH_KAFKA_PASSWORD"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("tls = false contradicts ca_file and cert_file")

    @property
    def encrypted(self) -> bool:
        """A login implies TLS, so that no password travels in the clear by oversight."""
        if self.tls is None:
            return bool(self.ca_file or self.cert_file or self.username)
        return self.tls


def _address(text: str) -> str:
    if "@" in text:
        raise ValueError("brokers must not hold a login; use username and password_file")
    found = _ADDRESS.fullmatch(text)
    if not found or not 0 < (port := int(found[2] or DEFAULT_PORT)) < 2**16:
        raise ValueError(f"the broker {text!r} is not HOST:PORT, as in kafka.example.org:9092")
    return f"{found[1]}:{port}"
