"""Says in one sentence why Kafka could not be used."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from condorwatch.broker.security import protocol
from condorwatch.errors import UnreachableError
from condorwatch.settings.kafka import KafkaSettings

_LOGIN_ERRORS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)


class RefusedError(UnreachableError):
    """The broker is there, but waiting will not help: a setting or a right is wrong."""


@contextmanager
def explained(kafka: KafkaSettings) -> Iterator[None]:
    """Turns kafka-python's errors into `UnreachableError`."""
    try:
        yield
    except errors.KafkaError as error:
        raise explain(kafka, error) from None


def explain(kafka: KafkaSettings, error: BaseException) -> UnreachableError:
    """For an error after the first connection was made."""
    where = f"Kafka at {kafka.brokers}"
    if isinstance(error, errors.AuthorizationError):
        return RefusedError(
            f"{where} does not allow this client what it needs ({_brief(error)}); grant the ACLs "
            f"in docs/security.md for the prefix {kafka.prefix}."
        )
    if isinstance(error, errors.KafkaConnectionError | errors.NodeNotReadyError):
        return UnreachableError(
            f"Lost {where}; check that it runs, and that this machine can reach the addresses in "
            "its advertised.listeners."
        )
    if isinstance(error, errors.KafkaTimeoutError | errors.RequestTimedOutError):
        return UnreachableError(f"{where} did not answer in time; check that it runs.")
    kind = UnreachableError if getattr(error, "retriable", False) else RefusedError
    return kind(f"{where} failed a request ({_brief(error)}).")


def explain_connecting(kafka: KafkaSettings, error: BaseException) -> UnreachableError:
    """For a failed first connection. kafka-python keeps only the text of socket errors."""
    where, text = f"Kafka at {kafka.brokers}", str(error)
    if isinstance(error, _LOGIN_ERRORS):
        return RefusedError(
            f"{where} refused the login of {kafka.username} by {kafka.mechanism}; check "
            "kafka.username, the password, kafka.mechanism and the port."
        )
    if "certificate verify failed: " in text:
        reason = text.partition("certificate verify failed: ")[2].partition(" (_ssl")[0]
        return RefusedError(
            f"The certificate of {where} is not trusted ({reason.rstrip('.')}); set kafka.ca_file "
            "to its issuer's, and name the broker as its certificate does."
        )
    if "ALERT" in text and ("CERTIFICATE" in text or "UNKNOWN_CA" in text):
        return RefusedError(
            f"{where} wants a client certificate that it trusts; check kafka.cert_file."
        )
    for sign, cause in (
        ("ECONNREFUSED", "nothing listens there; start it, or correct --brokers"),
        ("DNS Resolution", "the host name is unknown; correct --brokers"),
        ("UNREACH", "there is no route to it; check the network and --brokers"),
        ("timed out", f"no answer in {kafka.timeout:g} s; check --brokers and the firewall"),
    ):
        if sign.lower() in text.lower():
            return UnreachableError(f"Cannot reach {where}: {cause}.")
    return RefusedError(
        f"{where} hung up on our {protocol(kafka)} connection; check the port, and whether it "
        "wants kafka.tls, kafka.cert_file or kafka.username."
    )


def _brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
