"""What sparkeks has to tell a user: findings about their files, and errors that stop a command."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """One problem, where it is, and what to do about it. The fields are the keys of `--json`."""

    file: str | None
    line: int | None
    severity: Severity
    code: str
    message: str
    fix: str = ""

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part)
        head = f"{place} {self.severity}: {self.message}".lstrip()
        return f"{head}\n  fix: {self.fix}" if self.fix else head


@dataclass(frozen=True)
class Cause:
    """A known reason why a job waits or fails, as `doctor` reports it.

    Signs are fragments of what the programs involved print. They are literal but for `*`, which stands for any text:
    matching stays linear, however long the line. What follows a tab and `at ` must be in the exception's first frames.
    """

    code: str
    message: str
    fix: str
    signs: tuple[str, ...]
    # Usually the effect of something else, so it is named only when nothing better is known.
    symptom: bool = False
    # Libraries also log this as a warning and carry on.
    harmless_as_warning: bool = False


class UserError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback, and exits with 1."""

    def __init__(self, message: str, fix: str = "", *, code: str = "failed") -> None:
        super().__init__(message)
        self.findings = [Finding(None, None, "error", code, message, fix)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without calling `__init__`, whose arguments differ in subclasses."""
        return Exception.__new__, (type(self), *self.args), self.__dict__


class InputError(UserError):
    """Everything that is wrong with the user's files, at once."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        super().__init__("invalid input")
        self.findings = list(findings)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sort by file and line, and errors first. The order in which they were found makes no difference."""
    rank = get_args(Severity).index
    return sorted(findings, key=lambda f: (f.file or "", f.line or 0, rank(f.severity), f.code, f.message, f.fix))


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` was most likely meant to be, whatever its case."""
    lowered = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), lowered, n=1)
    return lowered[matches[0]] if matches else None


def one_of(choices: Iterable[str]) -> str:
    """Join the choices as `a, b or c`."""
    *first, last = list(choices) or ["nothing"]
    return f"{', '.join(first)} or {last}" if first else last
