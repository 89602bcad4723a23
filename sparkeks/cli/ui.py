"""`sparkeks ui`"""

import sys
import webbrowser
from typing import Annotated

import typer

from sparkeks.cli.common import StackOption, until_interrupted
from sparkeks.cli.target import ContextOption, KubeconfigOption, TeamOption, target
from sparkeks.cluster.connect import connect
from sparkeks.cluster.ui import find_ui, forwarded


def ui(
    what: Annotated[str, typer.Argument(help="A job's name, or history, grafana or yunikorn.")] = "history",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The local port. Default: any free port.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the address in a browser.")] = True,
    stack: StackOption = None,
    team: TeamOption = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
) -> None:
    """Forward a local port to a web UI until Ctrl-C. A finished job opens in the history server."""
    connection = connect(target(stack, kubeconfig, context, team))
    found = find_ui(connection, what)
    if found.host:
        scheme = "https" if connection.platform.ui_tls else "http"
        typer.echo(f"through the load balancer: {scheme}://{found.host}{found.path}", err=True)

    with until_interrupted(), forwarded(connection, found, port) as (local, wait):
        typer.echo("; ".join(filter(None, [found.title, found.hint, "Ctrl-C stops forwarding"])), err=True)
        typer.echo(address := f"http://127.0.0.1:{local}{found.path}")
        if browser and sys.stdout.isatty():
            webbrowser.open(address)
        wait()
