"""What makes a team's `ownDatabases` or `databases` wrong."""

from collections.abc import Iterator

from sparkeks.base import names
from sparkeks.base.rules import rule
from sparkeks.model.problem import Problem
from sparkeks.model.rules import stack_check
from sparkeks.model.stack import Stack

_FORMATS = ("avro", "binaryfile", "csv", "delta", "hudi", "iceberg", "json", "orc", "parquet", "text", "xml")
# What Spark takes each name for, where a database's name could stand.
_RESERVED = {
    **{name: f"the format of a path, as in SELECT * FROM {name}.`s3://...`" for name in _FORMATS},
    "global_temp": "the database of global temporary views",
    "builtin": "its built-in functions",
    "session": "the session's temporary objects",
    "system": "its own functions and procedures",
    "spark_catalog": "a catalog",
    "sparkeks": "a catalog",
}


@rule("database", "A database cannot be created as listed, or a grant does not name the one that it seems to")
@stack_check
def check_databases(stack: Stack) -> Iterator[Problem]:
    if stack.settings.catalog.glue:
        yield from _own_databases(stack)
        yield from _granted_databases(stack)
        return
    for team, settings in stack.settings.teams.items():
        if settings.own_databases:
            message = f"{team} has `ownDatabases`, but the stack has no catalog to create them in"
            fix = "set `sparkeks:catalog: {glue: true}`, or remove `ownDatabases`"
            yield Problem(("teams", team, "ownDatabases"), "database", message, fix)


def _own_databases(stack: Stack) -> Iterator[Problem]:
    automatic = {names.database(stack.cluster_name, team): team for team in stack.settings.teams}
    owners: dict[str, str] = {}
    for team, settings in stack.settings.teams.items():
        for index, name in enumerate(settings.own_databases):
            at = ("teams", team, "ownDatabases", index)
            grant_it = f"to use it, list it under this team's `databases` instead: {{name: {name}, access: write}}"
            if name in _RESERVED:
                message = f"a database cannot be named {name}, because Spark takes that name for {_RESERVED[name]}"
                yield Problem(at, "database", message, f"choose another name, such as {name}_tables")
            elif automatic.get(name) == team:
                yield Problem(at, "duplicate", f"{name} is the database that {team} gets in any case", "remove it")
            elif name in automatic:
                yield Problem(at, "duplicate", f"{name} is the database of the team {automatic[name]}", grant_it)
            elif owners.get(name) == team:
                yield Problem(at, "duplicate", f"{team} lists {name} twice", "keep one")
            elif name in owners:
                message = f"{owners[name]} also has {name} in its `ownDatabases`, and a database has one owner"
                yield Problem(at, "duplicate", message, f"choose another name; or, {grant_it}")
            else:
                owners[name] = team


def _granted_databases(stack: Stack) -> Iterator[Problem]:
    listed = {name for settings in stack.settings.teams.values() for name in settings.own_databases}
    for team, settings in stack.settings.teams.items():
        for index, name in enumerate(grant.name for grant in settings.databases):
            at = ("teams", team, "databases", index)
            if name in settings.own_databases:
                message = f"{team} lists {name} under both `ownDatabases` and `databases`"
                fix = "keep it under `ownDatabases` if the stack is to create it, and otherwise under `databases`"
                yield Problem(at, "duplicate", message, fix)
            elif name == names.database(stack.cluster_name, team):
                message = f"{name} is the team's own database, which it can always read and write"
                yield Problem(at, "duplicate", message, "remove it", "warning")
            elif name != team and name in stack.settings.teams and name not in listed:
                message = f"this grants a database called {name}, which is not the database of the team {name}"
                fix = f"if you mean the team's database, write {names.database(stack.cluster_name, name)}"
                yield Problem(at, "database", message, fix, "warning")
