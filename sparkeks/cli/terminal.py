"""The client in a terminal. The driver's log goes to standard output, and all else to standard error."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sparkeks.base.findings import Finding
from sparkeks.cli.common import print_findings
from sparkeks.cli.target import target
from sparkeks.client import Client
from sparkeks.run.listener import Listener

if TYPE_CHECKING:
    from sparkeks.run.handle import Run

INTERRUPTED = 130


def write_log(chunk: bytes) -> None:
    sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()


class Terminal(Listener):
    def say(self, text: str) -> None:
        typer.secho(text, err=True, bold=True)

    def describe(self, text: str) -> None:
        typer.echo(text, err=True)

    def report(self, findings: Sequence[Finding]) -> None:
        print_findings(findings, err=True)

    def write(self, lines: bytes) -> None:
        try:
            write_log(lines)
        except BrokenPipeError:
            # A reader such as `head` has had enough, but the exit status must still be the job's.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def open_client(stack: str | None, kubeconfig: Path | None, context: str | None, team: str | None) -> Client:
    target(stack, kubeconfig, context, team)
    return Client(stack, kubeconfig=kubeconfig, context=context, team=team, listener=Terminal())


def follow(client: Client, run: "Run", *, full_log: bool, tail: int | None = None) -> bool:
    """Follow the job, and return whether it succeeded. Ctrl-C leaves it running."""
    from sparkeks.run.handle import JobFailed

    same = f"{run.name}{client.target.flags()}"
    try:
        run.wait(full_log=full_log, tail=tail)
    except KeyboardInterrupt:
        Terminal().say(
            f"\ndetached; the job keeps running\n  follow: sparkeks logs -f {same}\n  stop:   sparkeks cancel {same}"
        )
        raise typer.Exit(INTERRUPTED) from None
    except JobFailed as failure:
        print_findings(failure.findings, err=True)
        if not full_log:
            typer.echo(f"the log with Spark's INFO lines: sparkeks logs {same}", err=True)
        return False
    typer.echo(f"time and cost: sparkeks report {same}", err=True)
    return True
