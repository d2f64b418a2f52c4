"""Serves the pages, read-only, from a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo

from aiohttp import web

from condorwatch.consumers.dashboard.access import Access, AccessDeniedError
from condorwatch.consumers.dashboard.explanations import Explanations
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.search import Search
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.errors import InputError
from condorwatch.settings.dashboard import DashboardSettings

USUAL_PORT = 8640
_EXPLANATION_WAIT_S = 0.3  # after this the page is sent without timelines, and gets them later
_HEADERS = {
    "Content-Security-Policy": f"{Pages.assets.policy}; connect-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """The HTTP server. It listens from when it is created until the process ends."""

    def __init__(
        self,
        settings: DashboardSettings,
        snapshot: SiteSnapshot,
        explain: Callable[[str], Explanation],
        zone: tzinfo | None,
        metrics: Callable[[], bytes] | None = None,
    ) -> None:
        self._metrics = metrics
        self._access = Access(settings)
        self._snapshot = snapshot
        self._explanations = Explanations(explain)
        self._zone = zone
        listener = _listen(settings)
        host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        threading.Thread(target=asyncio.run, args=(self._serve(listener),), daemon=True).start()

    async def _serve(self, listener: socket.socket) -> None:
        # An access log would hold the token.
        runner = web.ServerRunner(web.Server(self._answer, access_log=None))
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await asyncio.Future()

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/healthz":
            return web.Response(text="ok\n")
        if request.path == "/metrics" and self._metrics:
            return web.Response(text=self._metrics().decode())
        try:
            self._access.check_host(request)
            view = self._snapshot.view(self._access.owner(request))
            status, text = 200, await self._page(request, Pages(view, self._zone))
        except AccessDeniedError as refusal:
            pages = Pages(SiteSnapshot().view(), self._zone)
            status, text = refusal.status, pages.refusal(str(refusal))
        response = web.Response(
            status=status, text=text, content_type="text/html", headers=_HEADERS
        )
        self._access.remember(request, response)
        return response

    async def _page(self, request: web.BaseRequest, pages: Pages) -> str:
        view, query = pages.view, request.query
        if request.method not in ("GET", "HEAD"):
            raise AccessDeniedError(405, "These pages are read-only.")
        if request.path == "/":
            return pages.site(Search.from_query(query))
        key = query.get("source", ""), query.get("id", "")
        if request.path == "/workflow" and key in view.workflows:
            return pages.workflow(view.workflows[key])
        if request.path == "/alert" and (alert := view.alerts.get(query.get("id", ""))):
            cached = self._explanations.ask(alert)
            await asyncio.to_thread(cached.done.wait, _EXPLANATION_WAIT_S)
            history = self._snapshot.history(alert.id) or [alert]
            return pages.alert(history, cached.explanation, cached.note)
        raise AccessDeniedError(404, "There is no such page, or what it showed is no longer kept.")


def _listen(settings: DashboardSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        if settings.port is None:
            with suppress(OSError):
                return socket.create_server((settings.host, USUAL_PORT), family=family)
        return socket.create_server((settings.host, settings.port or 0), family=family)
    except OSError as error:
        place = settings.host + (f" port {settings.port}" if settings.port else "")
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError(f"Cannot listen on {place}: {reason}.") from None
