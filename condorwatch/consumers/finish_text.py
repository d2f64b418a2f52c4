"""Words for when a workflow will finish, for the terminal and the pages alike."""

from datetime import UTC, datetime, timedelta, tzinfo

from condorwatch.schema.forecast import describe_finish, describe_finish_briefly
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import WorkflowStatus

_NOW = timedelta(minutes=1)  # forecasts are worded no more exactly


def stale_time(workflow: WorkflowStatus, zone: tzinfo | None) -> str:
    """The time that a status describes, unless that is now. "In 20 min" would then mislead."""
    is_now = abs(datetime.now(UTC) - workflow.time) < _NOW
    return "" if is_now else f"{workflow.time.astimezone(zone):%Y-%m-%d %H:%M}"


def finish_in_words(workflow: WorkflowStatus, zone: tzinfo | None) -> str:
    """The forecast, or what blocks the workflow. It is empty if there is neither."""
    if workflow.blocked:
        return workflow.blocked.describe()
    if (finish := workflow.finish) is None:
        return ""
    words = describe_finish(finish, workflow.time.astimezone(zone))
    partial = finish.submitted_only and finish.basis != "wait"
    return f"{words}, for the jobs submitted so far" if partial else words


def finish_in_brief(workflow: WorkflowStatus | RunRow, zone: tzinfo | None) -> str:
    """The same for a table's cell, or else its state. A `+` says that more jobs may come."""
    if workflow.blocked:
        return "blocked"
    if (finish := workflow.finish) is None:
        return workflow.state
    words = describe_finish_briefly(finish, workflow.time.astimezone(zone))
    return f"{words}+" if finish.submitted_only and finish.basis != "wait" else words
