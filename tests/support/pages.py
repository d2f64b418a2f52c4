"""The dashboard's pages for a snapshot or for recorded runs, served or saved."""

from condorwatch.cli.pipeline import read_logs
from condorwatch.consumers.dashboard.server import Server
from condorwatch.consumers.dashboard.single_file import SavedPages
from condorwatch.consumers.live_state.kept_transitions import no_feed
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.consumers.live_state.recent_events import RecentEvents
from condorwatch.settings.dashboard import DashboardSettings
from condorwatch.settings.load import load_settings
from tests.support.runs import RUNS


def scanned(*runs):
    """The engines after these runs, each the name of a recorded one or a whole path."""
    settings = load_settings(environ={})
    engines = LocalEngines(settings.detection, live=False, timelines=True)
    paths = tuple(RUNS / "recorded" / run for run in runs)
    for source, transitions in read_logs(paths, settings, None):
        engines.process(source, transitions)
    engines.refresh()
    return engines


def serve(snapshot, recent=None, feed=no_feed, **settings):
    """Returns the address of the Site page."""
    explain = (recent or RecentEvents(snapshot, 10)).explanation
    return Server(
        DashboardSettings(port=0, **settings), snapshot, explain, None, open_feed=feed
    ).url


def save(snapshot, directory, recent=None, feed=no_feed):
    """Returns the address of the Site page."""
    explain = (recent or RecentEvents(snapshot, 10)).explanation
    file = directory / "report.html"
    file.write_text(SavedPages(snapshot.view(), None).document(explain, feed), encoding="utf-8")
    return f"{file.as_uri()}#site"
