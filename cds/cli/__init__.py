"""The command line: `python run.py`, or `cds` once installed."""

from cds.cli.command import main

__all__ = ["main"]
