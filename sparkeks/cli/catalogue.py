"""`sparkeks catalogue`."""

from contextlib import suppress
from typing import Annotated

import typer

from sparkeks.base.findings import UserError
from sparkeks.cli.common import StackOption, own_project
from sparkeks.model.aws.login import stack_login
from sparkeks.model.catalogue import DEFAULT_PRICES_REGION, FILE_NAME, load_catalogue
from sparkeks.model.project import aws_settings
from sparkeks.preflight.catalogue_refresh import refresh_catalogue


def catalogue(
    region: Annotated[str | None, typer.Option(help="The region to read. Default: the stack's.")] = None,
    profile: Annotated[str | None, typer.Option(help="An AWS profile. Default: the stack's credentials.")] = None,
    stack: StackOption = None,
) -> None:
    """Write a region's instance types, and its on-demand and spot prices, to the project's catalogue.json."""
    project = own_project()
    aws = aws_settings(project, stack)
    region = region or aws.get("region") or DEFAULT_PRICES_REGION
    old = load_catalogue()
    # A damaged file is replaced.
    with suppress(UserError):
        old = load_catalogue(project)
    fresh, notes = refresh_catalogue(old, stack_login(region, {"profile": profile} if profile else aws))
    (project / FILE_NAME).write_text(fresh.to_json())
    for note in notes:
        typer.echo(f"warning: {note}", err=True)
    used = fresh.for_region(region)
    prices = f"{used.prices_region} prices of {used.prices_date}"
    typer.echo(f"wrote {len(fresh.types)} instance types, with {prices}, to {project / FILE_NAME}")
