"""A report for the terminal."""

from sparkeks.report import presentation
from sparkeks.report.compare import Comparison
from sparkeks.report.summary import Report


def describe(reports: list[Report], comparison: Comparison | None) -> str:
    lines = []
    for report in reports:
        lines += [presentation.title(report), *fact_lines(presentation.facts(report))]
        lines += [f"note: {note}" for note in report.notes]
        lines += [""] if comparison else table_lines(presentation.stage_table(report.costliest_stages[:5]))
    if comparison:
        lines += [
            presentation.COMPARISON,
            *fact_lines(presentation.comparison_facts(reports[0], reports[1], comparison)),
        ]
        lines += table_lines(presentation.comparison_table(comparison))
    if presentation.is_tpcds(reports):
        lines += ["", presentation.NOT_OFFICIAL]
    return printable(lines)


def printable(lines: list[str]) -> str:
    """A job's own text must not reach the terminal as escape sequences."""
    return "\n".join("".join(c if c.isprintable() else " " for c in line).rstrip() for line in lines)


def fact_lines(facts: list[tuple[str, str]]) -> list[str]:
    return [f"  {label:<10}{value}" for label, value in facts]


def table_lines(table: presentation.Table, text_width: int | None = 60) -> list[str]:
    if not table.rows:
        return []
    rows = [table.head, *table.rows]
    widths = [max(len(row[column]) for row in rows) for column in range(len(table.head) - 1)]
    body = ["  " + "  ".join([*map(str.rjust, row, widths), row[-1][:text_width]]) for row in rows]
    return ["", table.title, *body]
