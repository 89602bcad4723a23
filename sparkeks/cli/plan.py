"""`sparkeks plan`."""

import gc
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import typer

from sparkeks.cli.common import (
    JsonOption,
    StackOption,
    errors_as_json,
    findings_json,
    print_findings,
    print_json,
    project_folder,
)
from sparkeks.model.prices import other_region
from sparkeks.model.project import load_stack, selected_stack
from sparkeks.model.project.program import builds_own_stack


@contextmanager
def _no_collector() -> Iterator[None]:
    """Pause the garbage collector, which would repeatedly scan the thousands of classes that the SDKs define."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def plan(stack: StackOption = None, json: JsonOption = False) -> None:
    """Show what a stack would create, and its idle cost. Needs no AWS account and no Pulumi CLI."""
    with errors_as_json(json, resources=[], idle_usd_per_month=None):
        project = project_folder()
        name = stack or selected_stack(project)
        from_files = None if builds_own_stack(project) else load_stack(project, name)
        # These import the Pulumi SDK, which is slow, so the stack is validated first.
        with _no_collector():
            from sparkeks.plan import cost, engine

            planned = engine.plan_program(project, name)
        loaded = planned.stack or from_files or load_stack(project, name)
    resources, findings = planned.resources, [*loaded.warnings, *planned.findings]
    costs, catalogue = cost.idle_costs(resources, loaded.catalogue, loaded.pools), loaded.catalogue
    if json:
        print_json(
            {
                "resources": [vars(resource) for resource in resources],
                "idle_usd_per_month": cost.total(costs),
                "idle_costs": [asdict(item) for item in costs],
                "prices_region": catalogue.prices_region,
                "platform": loaded.offline_platform().model_dump(mode="json"),
                "findings": findings_json(findings),
            }
        )
        return

    print_findings(findings, err=True)
    typer.secho(f"{loaded.eks_name} in {loaded.region}: {len(resources)} resources", bold=True)
    parts: dict[str, Counter[str]] = {}
    for resource in resources:
        owners = resource.urn.split("::")[2].split("$")[:-1]
        part = owners[:2][-1].rpartition(":")[2] if owners else "Other"
        parts.setdefault(part, Counter())[resource.type.rpartition(":")[2]] += 1
    for part, kinds in parts.items():
        listed = ", ".join(f"{count} {kind}" if count > 1 else kind for kind, count in kinds.items())
        typer.echo(textwrap.fill(listed, 110, initial_indent=f"  {part:<18}", subsequent_indent=" " * 20))

    typer.secho(f"\nIdle cost: ${cost.total(costs):,.2f} a month", bold=True)
    for item in costs:
        usd = "no price" if item.usd_per_month is None else f"${item.usd_per_month:,.2f}"
        typer.echo(f"  {usd:>10}  {item.count} x {item.item}")
    prices = f"{catalogue.prices_region} on-demand prices of {catalogue.prices_date}"
    typer.echo(f"At {prices}{other_region(catalogue.prices_region, loaded.region)}; without {cost.NOT_COUNTED}.")
    if loaded.existing:
        typer.echo("The existing cluster, its network and the nodes that run the platform's pods are not counted.")
