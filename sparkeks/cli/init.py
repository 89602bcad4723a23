"""`sparkeks init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sparkeks.model.project.scaffold import write_project


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Create a Pulumi project with stacks, pools and examples. The project uses the installed sparkeks package."""
    for warning in write_project(folder):
        typer.echo(f"warning: {warning}", err=True)
    typer.echo(
        f"Wrote a project to {folder}. Next:\n\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  sparkeks plan                        # what `dev` would create, and its idle cost\n"
        "  sparkeks check examples/pi.yaml      # a job's nodes and cost\n"
        "  sparkeks sandbox demo                # deploy and run it here, without an AWS account\n"
        "  pulumi install && pulumi stack init dev && sparkeks preflight && pulumi up"
    )
