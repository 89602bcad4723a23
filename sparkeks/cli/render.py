"""`sparkeks render`."""

from typing import Annotated

import typer

from sparkeks.cli.common import StackOption, findings_on_error
from sparkeks.cli.job_command import JobCommand
from sparkeks.cli.job_parameters import JobArgument, Options, with_job_flags
from sparkeks.cli.target import ContextOption, KubeconfigOption
from sparkeks.cli.terminal import open_client

COMMAND = JobCommand


@with_job_flags()
def render(
    options: Options,
    job: JobArgument,
    upload: Annotated[
        bool, typer.Option("--upload", help="Upload local files and packages, so that the output runs anywhere.")
    ] = False,
    stack: StackOption = None,
    offline: Annotated[
        bool,
        typer.Option("--offline", help="Do not read the stack's outputs. The image and bucket names are placeholders."),
    ] = False,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
) -> None:
    """Print a job's full manifest, with defaults filled in, for kubectl or Argo. Findings go to standard error."""
    if upload and offline:
        raise typer.BadParameter("--upload needs the stack's bucket, which is not known with --offline")
    client = open_client(stack, kubeconfig, context, options["team"])
    with findings_on_error():
        typer.echo(client.render(job, upload=upload, offline=offline, **options), nl=False)
