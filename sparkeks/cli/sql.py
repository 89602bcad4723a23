"""`sparkeks sql`"""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from sparkeks.base.findings import UserError
from sparkeks.cli.common import exit_in_order, print_findings
from sparkeks.cli.job_parameters import IdleOption, Options, with_job_flags
from sparkeks.cli.terminal import with_client
from sparkeks.client import Client
from sparkeks.in_driver import sql_tables
from sparkeks.in_driver.sql import Invalid, Script, is_whole, lookup_in
from sparkeks.jobs.load import sql_file
from sparkeks.jobs.load.flag_table import job_options
from sparkeks.jobs.session import IDLE, NOT_FOR_A_SESSION

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@with_client
@with_job_flags(without=NOT_FOR_A_SESSION - {"var"})
def sql(
    options: Options,
    client: Client,
    query: Annotated[
        str | None,
        typer.Argument(help="The SQL to run. Default: standard input, or an interactive prompt in a terminal."),
    ] = None,
    rows: Annotated[int, typer.Option(min=1, help="The maximum number of rows to print for each result.")] = 100,
    idle: IdleOption = IDLE,
) -> None:
    """Run SQL in a session. Starts the session if it is not running."""
    values = job_options({"var": options.pop("var")}).var
    prompting = query is None and sys.stdin.isatty()
    given = None if prompting else _read_input() if query is None else query
    if given is not None:
        _check_offline(given, values, job_options({"conf": options["conf"]}).conf)
    exit_in_order(1)
    spark = client.session(idle=idle, **options)
    with ExitStack() as leaving:
        leaving.callback(spark.stop)
        script = Script(lookup_in(spark, values))
        if given is not None:
            _run(spark, script, given, rows)
        for text in _typed() if prompting else ():
            try:
                _run(spark, script, text, rows)
            except _Refused as error:
                print_findings(error.findings, err=True)
            except KeyboardInterrupt:
                typer.echo("cancelled", err=True)


class _Refused(UserError):
    """The statement has failed, and the session goes on."""


def _read_input() -> str:
    raw = sys.stdin.buffer.read()
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise UserError("the input is not UTF-8 or UTF-16 text", "save it as UTF-8", code="encoding") from None


def _check_offline(text: str, values: Mapping[str, str], settings: Mapping[str, str]) -> None:
    """Refuse invalid SQL before waiting for a session. Tables are checked later, with the session's own settings."""
    for finding in sql_file.check(text, None, values, settings).findings:
        if finding.code == "sql" and finding.severity == "error":
            raise _Refused(f"line {finding.line}: {finding.message}", finding.fix, code="sql")


def _run(spark: "SparkSession", script: Script, text: str, rows: int) -> None:
    """Run the statements, or none of them if one lacks a variable or creates a table in the wrong format."""
    from pyspark.errors import PySparkException

    try:
        catalog = spark.catalog.currentCatalog()
        for problem in sql_tables.problems(script.preview(text), lambda key: spark.conf.get(key, None), catalog):
            if not (problem.unless_exists and spark.catalog.tableExists(problem.unless_exists)):
                raise _Refused(f"line {problem.line}: {problem.message}", problem.fix, code="table-format")
        for statement in script.statements(text):
            if (result := spark.sql(statement.sql)).columns:
                result.show(rows, truncate=False)
    except Invalid as error:
        raise _Refused(f"line {error.line}: {error.message}", error.fix, code="sql") from None
    except PySparkException as error:
        if re.search(r"RETRIES_EXCEEDED|StatusCode\.UNAVAILABLE", str(error)):
            raise UserError("the session has ended, or cannot be reached", "run this again", code="session") from None
        raise _Refused(str(error).partition("\n\nJVM stacktrace:")[0].strip(), code="sql") from None
    except KeyboardInterrupt:
        spark.interruptAll()
        raise


def _typed() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401
    typer.echo("End each statement with a semicolon. Ctrl-C cancels a statement, and Ctrl-D exits.", err=True)
    text = ""
    while True:
        try:
            text += input("  -> " if text else "sql> ") + "\n"
        except KeyboardInterrupt:
            typer.echo()
            text = ""
        except EOFError:
            return
        if text.strip().rstrip(";").lower() in ("exit", "quit"):
            return
        if not text.strip() or is_whole(text):
            yield from filter(str.strip, [text])
            text = ""
