"""`sparkeks logs`"""

from typing import Annotated

import typer

from sparkeks.cli import terminal
from sparkeks.cli.target import AppArgument
from sparkeks.client import Client


@terminal.with_client
def logs(
    client: Client,
    name: AppArgument,
    follow: Annotated[
        bool,
        typer.Option("--follow", "-f", help="Follow the log until the job finishes, and exit with the job's result."),
    ] = False,
    executor: Annotated[
        str | None, typer.Option(help="Show this executor's log instead of the driver's. Give its ID or pod name.")
    ] = None,
    tail: Annotated[int | None, typer.Option(min=0, help="Show only this many lines from the end of the log.")] = None,
) -> None:
    """Print the driver's log of a running or finished job, or of a schedule's latest run."""
    run = client.find(name).latest() if follow else None
    if run and not executor and not run.ended:
        raise typer.Exit(0 if terminal.follow(client, run, full_log=True, tail=tail) else 1)
    chunks = run.logs(executor, tail, follow=True) if run else client.log_pieces(name, executor=executor, tail=tail)
    for chunk in chunks:
        terminal.write_log(chunk)
    if run and not executor and run.state == "FAILED":
        raise typer.Exit(1)
