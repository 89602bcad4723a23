"""`sparkeks schema`."""

import typer

from sparkeks.cli.common import own_project
from sparkeks.model.project.reference import write_schemas


def schema() -> None:
    """Write the JSON Schemas of stack and pool files into the project's schemas/ folder, for editors."""
    for path in write_schemas(own_project()):
        typer.echo(f"wrote {path}")
