"""`sparkeks costs`."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from sparkeks.base.durations import parse_duration
from sparkeks.cli.common import JsonOption, StackOption, errors_as_json, print_json
from sparkeks.cli.report import PriceOption, parse_prices, warn_of_unused
from sparkeks.cli.target import ContextOption, KubeconfigOption, TeamOption, target
from sparkeks.cluster.connect import connect
from sparkeks.report.costs import costs as total_costs
from sparkeks.report.costs_text import describe_costs


def costs(
    since: Annotated[str, typer.Option("--since", metavar="TIME", help="How far to look back, such as 12h.")] = "30d",
    by: Annotated[Literal["team", "job"], typer.Option("--by", help="How to group the runs.")] = "job",
    prices: PriceOption = None,
    as_json: JsonOption = False,
    stack: StackOption = None,
    team: TeamOption = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
) -> None:
    """Add up the cost of finished runs, and list the most wasteful jobs with a recommended size for each."""
    try:
        parse_duration(since)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--since") from None
    own_prices = parse_prices(prices)
    where = target(stack, kubeconfig, context, team)

    with errors_as_json(as_json):
        total = total_costs(connect(where), since, by, own_prices)
    warn_of_unused(own_prices, total.instance_types)
    if as_json:
        print_json(asdict(total))
    else:
        typer.echo(describe_costs(total))
