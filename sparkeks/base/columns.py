"""Lines and tables for the terminal."""

from collections.abc import Callable, Iterable, Sequence


def aligned(rows: Sequence[Sequence[str]], justify: Callable[[str, int], str] = str.ljust) -> list[str]:
    """Return a line for each row. The last column is free text, and is not padded."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return ["  ".join([*map(justify, row, widths), row[-1]]) for row in rows]


def printable(lines: Iterable[str]) -> str:
    """Join the lines. A job's own text must not reach the terminal as escape sequences."""
    return "\n".join("".join(c if c.isprintable() else " " for c in line).rstrip() for line in lines)
