"""`sparkeks check`."""

from typing import Annotated, Any

import typer

from sparkeks.base.amounts import counted
from sparkeks.base.findings import Finding, has_errors
from sparkeks.cli.common import JsonOption, errors_as_json, findings_json, print_findings, print_json
from sparkeks.cli.job_command import SeveralJobsCommand
from sparkeks.cli.job_parameters import Options, with_job_flags
from sparkeks.cli.terminal import with_client
from sparkeks.client import Client
from sparkeks.jobs.summary import describe

COMMAND = SeveralJobsCommand


@with_client
@with_job_flags()
def check(
    options: Options,
    client: Client,
    jobs: Annotated[
        list[str] | None,
        typer.Argument(help="Manifest files, folders of manifests, or .py, .jar and .sql files."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Validate the stack and any jobs, and show each job's nodes and cost. Needs no AWS account or cluster."""
    with errors_as_json(as_json, jobs=[]):
        subject, checked = client.check_each(jobs or (), **options)
    findings: list[Finding] = []
    results: list[dict[str, Any]] = []
    for found, result in checked:
        findings += found
        if result and result.sized:
            results.append(result.as_json())
        if not as_json:
            print_findings(found)
            if result:
                typer.echo(describe(result) + "\n")

    if as_json:
        print_json({"findings": findings_json(findings), "jobs": results})
    else:
        errors, warnings = (sum(each.severity == severity for each in findings) for severity in ("error", "warning"))
        typer.echo(f"{subject}: {counted(errors, 'error')}, {counted(warnings, 'warning')}")
    if has_errors(findings):
        raise typer.Exit(1)
