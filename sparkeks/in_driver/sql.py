"""Runs a SQL file, and prints each query's result. Usage: sql.py [NAME=VALUE...], with the file in `FILE_SETTING`.

Variables are filled in here, because Spark would turn an unknown one into empty text, or leave it as it is written.
It is uploaded as it stands: it may import only PySpark and the standard library, and must run on Python 3.9.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

FILE_SETTING = "spark.sparkeks.sql"
ROWS_SETTING = "spark.sparkeks.sql.maxRows"
SUBSTITUTE_SETTING = "spark.sql.variable.substitute"
# The name under which the driver gets `sql_tables`.
TABLES_MODULE = "sparkeks_sql_tables"
_VARIABLE = re.compile(r"\$\{(?:(?:hivevar|hiveconf|spark|sparkconf):)?([^{}\s]+)\}")
# What is left of a misspelt variable, and all else that Spark would replace.
_MALFORMED = re.compile(r"\$\{(\S+?\}|\s*\w[\w.:-]*\s*\}?)")
_OF_THE_DRIVER = {"env": "getenv", "system": "getProperty"}
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*(?!\+))
      | (?P<raw>(?<!\w)[rR](?:'[^']*'|"[^"]*"))
      | (?P<string>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")
      | (?P<name>`[^`]*`)
      | (?P<end>;)
      | (?P<open>['"`])
      | (?P<code>\$\{[^{}\s]+\}|\w+|\s+|.)""",
    re.VERBOSE | re.DOTALL,
)
_SET = re.compile(r"SET\s+(`[^`]+`|[\w.:${}-]+)\s*=\s*(.*)", re.IGNORECASE | re.DOTALL)
_RESET = re.compile(r"RESET(?:\s+(\S+))?", re.IGNORECASE)
# What cannot change the meaning of the statement around it: a name, or a number.
_PLAIN = re.compile(r"[^\W\d]\w*(\.\w+)*|\d\w*(\.\d+)?")
_AS_TEXT = r"for the text itself, write $\{...} inside quotes"


class Invalid(ValueError):
    def __init__(self, line: int, message: str, fix: str) -> None:
        super().__init__(f"line {line}: {message}; {fix}")
        self.line, self.message, self.fix = line, message, fix


class Statement(NamedTuple):
    line: int
    sql: str  # with its variables filled in
    written: str  # safe to print, since a variable may hold a password


def _tokens(text: str, line: int = 1) -> Iterator[tuple[int, str, str]]:
    position = 0
    while found := _TOKEN.match(text, position):
        kind, end = str(found.lastgroup), found.end()
        if found[0] == "/*":
            end = _comment_end(text, position)
        if kind == "open" or end < 0:
            raise Invalid(line, f"the {found[0]} here is never closed", "close it")
        yield line, kind, text[position:end]
        line, position = line + text.count("\n", position, end), end


def _comment_end(text: str, start: int) -> int:
    """Return where the comment ends, or -1 if it is never closed. Spark's comments can be nested."""
    depth = 0
    for mark in re.compile(r"/\*|\*/").finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return -1


def _split(text: str) -> list[tuple[int, str]]:
    """Return each statement with its first line, and without its comments."""
    found: list[tuple[int, list[str]]] = []
    is_open = False
    for line, kind, token in _tokens(re.sub(r"\r\n?", "\n", text)):
        # A script, from BEGIN to the end of the file, is one statement.
        if kind == "end" and not (is_open and found[-1][1][0].upper() == "BEGIN"):
            is_open = False
        elif is_open:
            found[-1][1].append(" " + "\n" * token.count("\n") if kind == "comment" else token)
        elif kind != "comment" and token.strip():
            found.append((line, [token]))
            is_open = True
    return [(line, "".join(tokens).strip()) for line, tokens in found]


def _unquoted(text: str) -> str:
    return text[1:-1].replace("``", "`") if re.fullmatch(r"`([^`]|``)*`", text) else text


def _variable_name(key: str) -> str:
    return re.sub(r"^(hivevar|hiveconf|spark|sparkconf):", "", _unquoted(key))


class Script:
    """Fills in the variables of one statement after another, and remembers what they SET.

    `lookup` returns the value of a variable that the statements do not SET. Such a value is only ever text. What they
    do SET is their author's SQL, and is put in as it is written, as Spark does.
    """

    def __init__(self, lookup: Callable[[str], str | None], defined: Mapping[str, str] = {}) -> None:
        self._lookup = lookup
        # A value still refers to the variables from outside, since their escaping depends on where it is used.
        self.defined = dict(defined)

    def preview(self, text: str) -> list[Statement]:
        """Return all the statements, or raise `Invalid`, without remembering what they SET."""
        return list(Script(self._lookup, self.defined).statements(text))

    def statements(self, text: str) -> Iterator[Statement]:
        """Yield each statement. It counts as having run once the next one is asked for."""
        for line, written in _split(text):
            substitutes = self._is_on(SUBSTITUTE_SETTING, default=True)
            template = self._with_defined(line, written) if substitutes else written
            if assigned := _SET.fullmatch(template):
                key, value = assigned.groups()
                if substitutes and _VARIABLE.search(template):
                    # SET takes its value as it stands, with any quotes and backslashes, unless it is in backticks.
                    key = self._filled(line, key)
                    template = f"SET {key}=`{_unquoted(value).replace('`', '``')}`"
                yield Statement(line, self._filled(line, template) if substitutes else template, written)
                self.defined[_variable_name(key)] = _unquoted(value)
                continue
            yield Statement(line, self._filled(line, template) if substitutes else template, written)
            if reset := _RESET.fullmatch(template):
                for name in [_variable_name(reset[1])] if reset[1] else list(self.defined):
                    self.defined.pop(name, None)

    def _is_on(self, setting: str, *, default: bool = False) -> bool:
        text = self.defined.get(setting) or self._lookup(setting) or ""
        text = _VARIABLE.sub(lambda found: self._lookup(found[1]) or "", text)
        return {"true": True, "false": False}.get(text.strip().lower(), default)

    def _with_defined(self, line: int, text: str) -> str:
        rest = _VARIABLE.sub("NAME", text)
        if found := _MALFORMED.search(rest):
            fix = f"write ${{NAME}}, without spaces and not nested; {_AS_TEXT}"
            raise Invalid(line + rest.count("\n", 0, found.start()), f"{found[0][:80]} is not a variable", fix)
        return _VARIABLE.sub(lambda found: self.defined.get(found[1], found[0]), text)

    def _filled(self, line: int, template: str) -> str:
        if not _VARIABLE.search(template):
            return template
        no_escapes = "'\"" if self._is_on("spark.sql.parser.escapedStringLiterals") else ""
        if self._is_on("spark.sql.ansi.doubleQuotedIdentifiers"):
            no_escapes += '"'
        return "".join(
            self._filled_token(at, "raw" if token[0] in no_escapes else kind, token)
            for at, kind, token in _tokens(template, line)
        )

    def _filled_token(self, first_line: int, kind: str, token: str) -> str:
        def fill(found: re.Match[str]) -> str:
            before = token[: found.start()]
            line = first_line + before.count("\n")
            if kind == "string" and (len(before) - len(before.rstrip("\\"))) % 2:
                message = f"the backslash before {found[0]} would escape the first character of its value"
                raise Invalid(line, message, f"for a backslash, write two; {_AS_TEXT}")
            text = self._value(line, found[0], found[1])
            # Spark can safely fill this in, which keeps a password out of a session's event log.
            if kind != "code" and found[1].startswith("env:") and not re.search(r"""['"`\\]|\$\{""", text):
                return found[0]
            return _escaped(line, kind, token[-1], found[0], text)

        return _VARIABLE.sub(fill, token)

    def _value(self, line: int, written: str, name: str) -> str:
        prefix, colon, rest = name.partition(":")
        if colon and (prefix not in _OF_THE_DRIVER or ":" in rest):
            if default := re.match(r"((?:env:)?[^:]+):[-=?+]", name):
                raise Invalid(
                    line, f"{written} has a default, which Spark does not support", f"write ${{{default[1]}}}"
                )
            raise Invalid(line, f"Spark has no variables with the prefix {prefix}:", f"write ${{{rest}}}; {_AS_TEXT}")
        text = self._lookup(name)
        if text and text.strip():
            return text
        flags = {"env": f"--env {rest}=VALUE", "system": f"--driver-java-options -D{rest}=VALUE"}
        flag = flags[prefix] if colon else f"--var {name}=VALUE"
        raise Invalid(line, f"{written} {'has no value' if text is None else 'is empty'}", f"give it one with {flag}")


def _escaped(line: int, kind: str, quote: str, written: str, text: str) -> str:
    if kind == "string":
        return re.sub(r"""['"\\${]""", lambda special: f"\\u{ord(special[0]):04x}", text)
    if kind == "code":
        if _PLAIN.fullmatch(text):
            return text
        if _PLAIN.fullmatch(text.removeprefix("-")):
            return f" {text}"  # two minus signs would start a comment
        raise Invalid(line, f"the value of {written} is not a name or a number", f"write '{written}', in quotes")
    # The text around the value must not complete a variable for Spark either.
    if "${" not in f"${text}{{":
        if kind == "name":
            return text.replace("`", "``")
        if quote not in text and not text.endswith("\\"):
            return text
    message = f"the value of {written} has a character that cannot be escaped here"
    raise Invalid(line, message, "use the variable in an ordinary string")


def is_whole(text: str) -> bool:
    """Return whether the text ends with the semicolon of a statement, or of a script's outermost END."""
    try:
        words = [token.upper() for _, kind, token in _tokens(text) if kind != "comment" and token.strip()]
    except Invalid:
        return False
    ends = sum(words[index : index + 2] == ["END", ";"] for index in range(len(words)))
    return words[-1:] == [";"] and (words[0] != "BEGIN" or ends >= words.count("BEGIN"))


def lookup_in(spark: SparkSession, values: Mapping[str, str]) -> Callable[[str], str | None]:
    """Return a lookup of the given values, Spark's settings, and the driver's environment and system properties."""

    def lookup(name: str, within: tuple[str, ...] = ()) -> str | None:
        prefix, colon, rest = name.partition(":")
        if colon:
            # A query on VALUES is evaluated in the driver. `reflect` spells out Java's null.
            query = f"SELECT reflect('java.lang.System', '{_OF_THE_DRIVER[prefix]}', :name) FROM VALUES (1)"
            text = str(spark.sql(query, args={"name": rest}).collect()[0][0])
            return None if text == "null" else text
        if name in values:
            return values[name]
        try:
            setting = str(spark.conf.get(name))
        except Exception as error:  # its class differs between Spark's versions
            if "SQL_CONF_NOT_FOUND" not in str(error):
                raise
            return None
        # As in Spark, a setting may refer to other variables.
        inner = {
            other: None if other in within else lookup(other, (*within, other)) for other in _VARIABLE.findall(setting)
        }
        return _VARIABLE.sub(lambda found: str(inner[found[1]]), setting) if all(inner.values()) else None

    return lookup


def main() -> None:
    from pyspark import SparkFiles
    from pyspark.sql import SparkSession
    from sparkeks_sql_tables import problems  # type: ignore[import-not-found]

    # A character that the terminal lacks must not stop the file between two statements.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    spark = SparkSession.builder.getOrCreate()
    name, most = str(spark.conf.get(FILE_SETTING)), int(spark.conf.get(ROWS_SETTING, None) or 1000)
    raw = Path(SparkFiles.get(name)).read_bytes()
    text = raw.decode(json.detect_encoding(raw))
    script = Script(lookup_in(spark, dict(argument.partition("=")[::2] for argument in sys.argv[1:])))
    try:
        for problem in problems(script.preview(text), lambda key: spark.conf.get(key, None)):
            if not (problem.unless_exists and spark.catalog.tableExists(problem.unless_exists)):
                raise Invalid(problem.line, problem.message, problem.fix)
    except Invalid as error:
        spark.stop()
        sys.exit(f"{name}:{error.line}: error: {error.message}, so no statement was run\n  fix: {error.fix}")
    for statement in script.statements(text):
        sys.stdout.write(f"-- {name}:{statement.line}: {' '.join(statement.written.split())[:100]}\n")
        sys.stdout.flush()
        if (result := spark.sql(statement.sql)).columns:
            result.show(most, truncate=False)
    spark.stop()


if __name__ == "__main__":
    main()
