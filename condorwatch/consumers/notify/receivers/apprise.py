"""Mail and chat, through Apprise."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType

from condorwatch.consumers.notify import message, run_message
from condorwatch.consumers.notify.receivers.base import Change, DeliveryError, EndedRun, Receiver
from condorwatch.schema.alerts import Alert
from condorwatch.schema.runs import RunRow
from condorwatch.settings.notify import NotifySettings

_OWNER = "{owner}"
_SHORTEST_BODY, _MARKUP_ROOM = 140, 50  # characters: a text message, and the fence that we may add
# A user name must have no character with a special meaning in a URL or a mail address.
_LOGIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
# These accounts stand in for an owner who is not known, as on NFS. No person reads their mail.
_NO_PERSON = ("nobody", "nfsnobody")
# No icons from the internet, and no pool of threads that receivers would share.
_ASSET = AppriseAsset(
    app_id="condorwatch", app_url="", image_url_mask="", image_url_logo="", async_mode=False
)
_TYPES = {"info": NotifyType.INFO, "warning": NotifyType.WARNING, "critical": NotifyType.FAILURE}


class AppriseReceiver(Receiver):
    """Sends text to one Apprise URL, in which `{owner}` stands for the alert's owner."""

    def __init__(self, url: str, settings: NotifySettings) -> None:
        self._url = url
        self._dashboard = settings.dashboard
        service = self._service("owner")
        if service is None:
            raise ValueError("Apprise does not accept this URL (an http:// one goes in `webhook`)")
        if service.service_name == "E-Mail" and not getattr(service, "targets", None):
            raise ValueError("it names no valid recipient; add to=NAME@DOMAIN")

    def _service(self, owner: str) -> NotifyBase | None:
        return Apprise.instantiate(self._url.replace(_OWNER, owner), _ASSET)

    def address(self, about: Alert | RunRow) -> str | None:
        if _OWNER not in self._url:
            return ""
        owner = about.owner or ""
        return owner if _LOGIN.fullmatch(owner) and owner not in _NO_PERSON else None

    def send(self, address: str, changes: Sequence[Change]) -> None:
        alerts = [change.alert for change in changes]
        worst = alerts[0]
        kind = NotifyType.SUCCESS if worst.status == "resolved" else _TYPES[worst.severity]
        body = partial(message.body, alerts, self._dashboard)
        self._notify(address, kind, message.title(alerts), body, len(alerts))

    def send_runs(self, address: str, runs: Sequence[EndedRun]) -> None:
        kind = NotifyType.SUCCESS if runs[0].row.state == "succeeded" else NotifyType.WARNING
        title = run_message.title([run.row for run in runs])
        self._notify(address, kind, title, partial(run_message.body, runs), len(runs))

    def _notify(
        self, address: str, kind: NotifyType, title: str, body_in: Callable[[int], str], count: int
    ) -> None:
        """`body_in` words the `count` things of the message in so many characters."""
        service = self._service(address)
        if service is None:
            raise DeliveryError("the owner's name does not fit into the URL")
        body = body_in(max(_SHORTEST_BODY, service.body_maxlen - len(title) - _MARKUP_ROOM))
        title, body = _made_safe(service, title, body, count)
        if not Apprise(service, _ASSET).notify(body, title, kind, body_format=NotifyFormat.TEXT):
            raise DeliveryError("it refused or did not answer; `apprise -vv -b test URL` says why")


def _made_safe(service: NotifyBase, title: str, body: str, count: int) -> tuple[str, str]:
    """Apprise escapes markup for most services, but leaves mentions and Markdown to us."""
    if service.service_name == "E-Mail":
        return title, body
    title, body = message.without_mentions(title), message.without_mentions(body)
    if service.service_name in ("Mattermost", "Discord"):
        # The title of a single alert or run is the first line of its body.
        heading = f"{title}\n" if count > 1 else ""
        fenced = body.replace("``", "`\u200b`\u200b")
        return "", f"{heading}```text\n{fenced}\n```"
    return title, body
