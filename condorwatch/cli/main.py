"""The entry point. It imports only the command that runs, so that `--help` is quick."""

import gc
import os
import sys
from importlib import import_module

import click

from condorwatch.errors import CondorwatchError
from condorwatch.gc_tuning import collect_rarely
from condorwatch.text import printable
from condorwatch.version import VERSION

COMMANDS = {
    "status": "Show progress, finish times, problems and what to request.",
    "scan": "Read logs once and print what went wrong.",
    "watch": "Follow logs live, without Kafka.",
    "wait": "Wait until the work is over, for scripts.",
    "rerun": "Print what runs only the failed work again.",
    "events": "Print the job state transitions in logs.",
    "jobs": "Print a row for each job, failures first.",
    "ship": "Publish this access point's transitions to Kafka.",
    "worker": "Turn transitions into alerts. Start more to scale out.",
    "runs": "List the site's running and past workflows.",
    "alerts": "Print each alert in its newest state.",
    "report": "Print what failed in a period, what it cost, and who wastes the pool.",
    "replay": "Run the detectors again on stored transitions.",
    "explain": "Show what happened to an alert, job, cluster or workflow.",
    "ack": "Mark an alert as known for some time.",
    "retire": "End a source that will not return, and resolve its alerts.",
    "notify": "Deliver alerts to Alertmanager, mail, chat and webhooks.",
    "dashboard": "Serve the web pages.",
    "doctor": "Check the set-up and say what to fix.",
}
EXIT_INTERRUPTED = 130  # as a shell reports SIGINT
EXIT_PIPE_CLOSED = 141  # as a shell reports SIGPIPE


def warn(text: str) -> None:
    click.echo(f"condorwatch: {printable(text)}", err=True)


class LazyGroup(click.Group):
    """Imports each command on demand, and turns errors into a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        gc.disable()  # imports make many objects, and no garbage
        command: click.Command = import_module(f"condorwatch.cli.commands.{cmd_name}").command
        collect_rarely()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                gc.freeze()  # or Python searches all of the state once more as it exits
                sys.stdout.flush()
        except CondorwatchError as error:
            warn(str(error))
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            ctx.exit(EXIT_INTERRUPTED)
        except OSError as error:  # such as a full disk behind `>`
            # Python flushes again as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                ctx.exit(EXIT_PIPE_CLOSED)
            warn(f"{error}.")
            ctx.exit(CondorwatchError.exit_status)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="condorwatch")
def main() -> None:
    """Tells what is going wrong in HTCondor, DAGMan and Pegasus workflows, why, and what to do."""
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115  # it was closed, as by `>&-`
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
