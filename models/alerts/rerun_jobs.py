"""The command that says how to run a plain workflow's failed jobs again."""

from condorwatch.text import shell_path


def rerun_failed_command(directory: str) -> str:
    return f"condorwatch rerun {shell_path(directory)}"
