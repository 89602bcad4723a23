"""`sparkeks preflight`"""

import typer

from sparkeks.base.findings import has_errors
from sparkeks.cli.common import (
    JsonOption,
    StackOption,
    errors_as_json,
    findings_json,
    print_findings,
    print_json,
    project_folder,
)
from sparkeks.preflight import checks
from sparkeks.run.program import open_stack


def preflight(stack: StackOption = None, as_json: JsonOption = False) -> None:
    """Check whether this AWS account is ready for the stack. Makes no changes."""
    with errors_as_json(as_json, checks=[]):
        opened = open_stack(project_folder(), stack)
    findings, listed = list(opened.warnings), []
    for outcome in checks.preflight(opened):
        findings += outcome.findings
        detail = "; ".join(outcome.details)
        listed.append({"name": outcome.name, "status": outcome.status, "detail": detail})
        if not as_json:
            typer.echo(f"{outcome.status:8}{outcome.name}{': ' if detail else ''}{detail}")
    if as_json:
        print_json({"findings": findings_json(findings), "checks": listed})
    elif findings:
        typer.echo()
        print_findings(findings)
    raise typer.Exit(int(has_errors(findings)))
