"""Finds the tables that SQL statements create in Spark's default format, and then need to be Iceberg tables.

It reports only what is sure to fail, and passes over any statement that it does not understand.
It is uploaded as it stands: it may import only the standard library, and must run on Python 3.9.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_SESSION_CATALOG = "spark_catalog"
_OUR_CATALOG = "sparkeks"
_FILE_FORMATS = ("parquet", "orc", "avro")
_STRING = re.compile(r"""(`[^`]*`)|(?<!\w)[rR](?:'[^']*'|"[^"]*")|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_PART = r"(?:`[^`]+`|\w+)"
_NAME = rf"(?P<name>{_PART}(?: ?\. ?{_PART})*)"
_CREATE = re.compile(
    rf"(?:create|(?P<replace>(?:create or )?replace))(?: external)? table "
    rf"(?P<optional>if not exists )?{_NAME}(?P<rest>.*)"
)
_CHANGE = re.compile(rf"(?P<verb>merge|update|delete)(?: with schema evolution)?(?: into| from)? {_NAME}")
_DROP = re.compile(rf"drop table (?:if exists )?{_NAME}")
_USE = re.compile(rf"(?:(?P<catalog>(?:use|set) catalog)|use(?: namespace| database| schema)?) {_NAME}")
_SET = re.compile(r"set `?(?P<key>[\w.-]+)`? ?= ?`?(?P<value>[^`]*)`?")
# After these, a name may stand for another table, or for one in another format.
_UNFORESEEABLE = re.compile(r"(call|convert|execute|begin|drop)\b|alter table .* rename to ")
_QUERY = re.compile(r"\b(as (?!(parquet|orc|avro|textfile)\b)|(select|with|values|from)\b)")
# Spark's own tables can have identity and bucket partitions.
_TRANSFORM = re.compile(
    r"partitioned by ?\((?:[^()]|\([^()]*\))*?\b((?:year|month|day|hour)s?|date|date_hour|truncate) ?\("
)


class Problem(NamedTuple):
    line: int
    message: str
    fix: str
    unless_exists: str  # the table's name, if the statement is harmless when the table exists already


class _Created(NamedTuple):
    line: int
    name: str
    form: str  # empty where the statement names no format
    unless_exists: str

    def problem(self, need: str) -> Problem:
        kind = f"as {self.form}" if self.form else "in Spark's default format"
        condition = "if it does not exist yet, " if self.unless_exists else ""
        message = f"{condition}the table {self.name} is created {kind}, which does not support {need}"
        fix = "make its format `USING iceberg`" if self.form else "add `USING iceberg` after its name and columns"
        return Problem(self.line, message, fix, self.unless_exists)


class _Session:
    """The settings and the current catalog and database, as the statements change them."""

    def __init__(self, setting: Callable[[str], str | None], catalog: str | None) -> None:
        self._setting, self._catalog, self._database = setting, catalog, ""
        self.changed: dict[str, str] = {}

    def get(self, key: str) -> str:
        return (self.changed.get(key.lower()) or self._setting(key) or "").strip().lower()

    def _is_catalog(self, name: str) -> bool:
        return name.lower() in (_SESSION_CATALOG, _OUR_CATALOG) or bool(self.get(f"spark.sql.catalog.{name}"))

    def use(self, parts: list[str], *, is_catalog: bool) -> None:
        if is_catalog or len(parts) > 1 or self._is_catalog(parts[0]):
            self._catalog, parts = parts[0].lower(), parts[1:]
        self._database = ".".join(parts).lower()

    def use_unknown_catalog(self) -> None:
        self._catalog = "?"

    def table(self, parts: list[str]) -> str | None:
        """Return the name of a table of Spark's own catalog, and None for any other."""
        catalog = self._catalog or self.get("spark.sql.defaultCatalog") or _SESSION_CATALOG
        if len(parts) > 2 or (len(parts) == 2 and self._is_catalog(parts[0])):
            catalog, parts = parts[0].lower(), parts[1:]
        elif len(parts) == 1 and self._database:
            parts = [self._database, *parts]
        if catalog != _SESSION_CATALOG or not all(re.fullmatch(r"\w+", part) for part in parts):
            return None
        return ".".join(f"`{part.lower()}`" for part in parts)

    def makes_plain_tables(self) -> bool:
        """Return whether a new table is plain files by default. A job's own catalog class may choose otherwise."""
        own_class = self.get(f"spark.sql.catalog.{_SESSION_CATALOG}")
        is_ours = not own_class or _OUR_CATALOG in own_class
        return is_ours and self.get("spark.sql.sources.default") in ("", *_FILE_FORMATS)


def problems(
    statements: Iterable[tuple[int, str, str]], setting: Callable[[str], str | None], catalog: str | None = None
) -> Iterator[Problem]:
    """Yield a problem for each such table. `catalog` is the current one, in a session that may have changed it."""
    session = _Session(setting, catalog)
    created: dict[str, _Created] = {}
    dropped: set[str | None] = set()
    for line, sql, _ in statements:
        written = " ".join(_STRING.sub(lambda found: found[1] or "''", sql).split())
        text = re.sub(r"[A-Z]+", lambda found: found[0].lower(), written)
        if found := _SET.fullmatch(text):
            session.changed[found["key"]] = found["value"]
        elif found := _USE.fullmatch(text):
            session.use(_parts(found, written), is_catalog=bool(found["catalog"]))
        elif text.startswith(("use ", "set catalog")):
            session.use_unknown_catalog()
        elif found := _DROP.match(text):
            dropped.add(session.table(_parts(found, written)))
            created = {name: each for name, each in created.items() if not name.endswith(_last(found))}
        elif _UNFORESEEABLE.match(text):
            created.clear()
            dropped.clear()
        elif (found := _CREATE.fullmatch(text)) and (name := session.table(_parts(found, written))):
            form = _plain_format(found, sql)
            if form is None or not session.makes_plain_tables():
                created = {name: each for name, each in created.items() if not name.endswith(_last(found))}
                dropped.clear()
                continue
            may_exist = found["optional"] and name not in dropped
            table = _Created(line, found["name"], form, name if may_exist else "")
            if found["replace"]:
                yield table.problem(f"{found['replace'].upper()} TABLE")
            elif transform := _TRANSFORM.search(found["rest"]):
                yield table.problem(f"the partition transform {transform[1]}()")
            else:
                created.setdefault(name, table)
        elif (found := _CHANGE.match(text)) and (name := session.table(_parts(found, written))) and name in created:
            yield created.pop(name).problem(f"the {found['verb'].upper()} in line {line}")


def _parts(found: re.Match[str], written: str) -> list[str]:
    """Return the parts of the name in their written case, which a catalog's name has in Spark's settings."""
    return [part.strip("`") for part in re.findall(_PART, written[found.start("name") : found.end("name")])]


def _last(found: re.Match[str]) -> str:
    return f"`{_parts(found, found.string)[-1]}`"


def _plain_format(create: re.Match[str], sql: str) -> str | None:
    """Return the file format that a CREATE names, empty text if it names none, and None for any other table."""
    clauses = re.sub(r"`[^`]*`", "name", create["rest"])
    while (outer := re.sub(r"\([^()]*\)", " ", clauses)) != clauses:
        clauses = outer
    clauses = _QUERY.split(" ".join(clauses.split()))[0]
    has_other_source = re.search(r"\b(like|clone|stored by)\b", clauses) or "table_type" in sql.lower()
    if has_other_source or create["name"] == "identifier":
        return None
    named = re.search(r"\b(?:using|stored as) (\S+)", clauses)
    if not named:
        return ""
    return named[1] if named[1] in _FILE_FORMATS else None
