"""`sparkeks render`."""

from typing import Annotated

import typer

from sparkeks.cli.job_command import JobCommand
from sparkeks.cli.job_parameters import JobArgument, Options, with_job_flags
from sparkeks.cli.terminal import with_client
from sparkeks.client import Client

COMMAND = JobCommand


@with_client
@with_job_flags()
def render(
    options: Options,
    client: Client,
    job: JobArgument,
    upload: Annotated[
        bool, typer.Option("--upload", help="Upload local files and packages, so that the output runs anywhere.")
    ] = False,
    offline: Annotated[
        bool,
        typer.Option("--offline", help="Do not read the stack's outputs. The image and bucket names are placeholders."),
    ] = False,
) -> None:
    """Print a job's full manifest, with defaults filled in, for kubectl or Argo. Findings go to standard error."""
    if upload and offline:
        raise typer.BadParameter("--upload needs the stack's bucket, which is not known with --offline")
    typer.echo(client.render(job, upload=upload, offline=offline, **options), nl=False)
