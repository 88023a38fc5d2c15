"""The command line."""

from oddsight.cli.commands import app


def main() -> None:
    app(prog_name="oddsight")
