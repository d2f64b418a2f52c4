"""Serves the pages, read-only, from a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo
from functools import partial

from aiohttp import web

from condorwatch.consumers.dashboard.access import Access, AccessDeniedError
from condorwatch.consumers.dashboard.background import Background
from condorwatch.consumers.dashboard.job_pages import JobSearch
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.past_pages import PastPages, ReadRuns
from condorwatch.consumers.dashboard.search import Search
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.consumers.live_state.kept_transitions import OpenFeed, no_feed
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.consumers.live_state.workflow_jobs import WorkflowJobs
from condorwatch.errors import InputError
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import WorkflowStatus
from condorwatch.settings.dashboard import DashboardSettings

USUAL_PORT = 8640
_KEPT_EXPLANATIONS = 200  # more than the pages that are open at one time
_KEPT_JOBS = 250_000  # of the workflows that were opened last: about 2 KB each
_JOBS_PER_WORKFLOW = 1000  # the least that a workflow counts for, since it has an engine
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
        open_feed: OpenFeed = no_feed,
        read_runs: ReadRuns | None = None,
    ) -> None:
        self._metrics = metrics
        self._access = Access(settings)
        self._snapshot = snapshot
        self._explain, self._open_feed = explain, open_feed
        self._explanations = Background[Explanation](_KEPT_EXPLANATIONS)
        self._jobs = Background[WorkflowJobs](
            _KEPT_JOBS, lambda jobs: max(_JOBS_PER_WORKFLOW, len(jobs.by_key))
        )
        self._past = PastPages(read_runs)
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
        if request.path in ("/runs", "/report"):
            return await self._past.page(request.path[1:], query, pages)
        key = query.get("source", ""), query.get("id", "")
        if request.path in ("/workflow", "/jobs", "/job") and key in view.workflows:
            return await self._page_of_workflow(request, pages, view.workflows[key])
        if request.path == "/alert" and (alert := view.alerts.get(query.get("id", ""))):
            return await self._page_of_alert(pages, alert)
        raise AccessDeniedError(404, "There is no such page, or what it showed is no longer kept.")

    async def _page_of_workflow(
        self, request: web.BaseRequest, pages: Pages, workflow: WorkflowStatus
    ) -> str:
        read = partial(WorkflowJobs, workflow, self._open_feed)
        cached = self._jobs.ask((workflow.source, workflow.id), workflow.state, read)
        await cached.wait_briefly()
        jobs, note = cached.value, cached.problem
        if request.path == "/jobs":
            return pages.jobs(workflow, jobs, JobSearch.from_query(request.query), note)
        if request.path == "/job":
            return pages.job(workflow, jobs, request.query.get("job", ""), note)
        return pages.workflow(workflow, jobs, note)

    async def _page_of_alert(self, pages: Pages, alert: Alert) -> str:
        cached = self._explanations.ask(alert.id, alert.revision, lambda _: self._explain(alert.id))
        await cached.wait_briefly()
        history = self._snapshot.history(alert.id) or [alert]
        return pages.alert(history, cached.value, cached.problem or "Reading the jobs' timelines…")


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
