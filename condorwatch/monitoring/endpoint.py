"""Serves `/metrics` for Prometheus and `/healthz` for whatever restarts the process."""

import logging
import socket
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler

from condorwatch.errors import InputError
from condorwatch.settings.monitoring import MonitoringSettings

log = logging.getLogger(__name__)


def serve(settings: MonitoringSettings, healthy: Callable[[], str | None]) -> None:
    """Runs in a thread until the process ends. `healthy` returns what is wrong, or None."""

    class MonitoringHandler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path == "/healthz":
                problem = healthy()
                self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK)
                self.send_header("Content-Type", "text/plain; charset=utf-8")
                self.end_headers()
                self.wfile.write(f"{problem or 'ok'}\n".encode(errors="backslashreplace"))
            else:
                self.send_error(HTTPStatus.NOT_FOUND, "Try /metrics or /healthz")

    class MonitoringServer(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            log.debug("A monitoring request failed.", exc_info=True)

    try:
        server = MonitoringServer((settings.host, settings.port), MonitoringHandler)
    except OSError as error:
        raise InputError(
            f"Cannot serve metrics on {settings.host} port {settings.port}: {error.strerror}; "
            "give each process its own CONDORWATCH_MONITORING_PORT."
        ) from None
    threading.Thread(target=server.serve_forever, name="monitoring", daemon=True).start()
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("Metrics and health: http://%s:%d/metrics and /healthz", host, server.server_port)
