"""Runs the command line, for `python -m condorwatch`."""

from condorwatch.cli.main import main

main()
