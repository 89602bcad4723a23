"""Builds the job for a bare `.py`, `.jar` or `.sql` file, and adds what such a main file needs."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sparkeks.base.findings import Finding, InputError
from sparkeks.base.textfile import read_text
from sparkeks.base.yamlfile import Document
from sparkeks.in_driver import sql, sql_tables
from sparkeks.jobs.load import sql_file
from sparkeks.spec import dependencies
from sparkeks.spec.dependencies import MAIN, Dependency
from sparkeks.spec.job import API_VERSION, APPLICATION, Job, as_name, branch, dig

SUFFIXES = (".py", ".jar", ".sql")


def bare_job(main: Dependency) -> Job:
    manifest = {
        "apiVersion": API_VERSION,
        "kind": APPLICATION,
        "metadata": {"name": as_name(PurePosixPath(main.own_name).stem)},
        "spec": {MAIN: str(main.path or main.address)},
    }
    return Job(manifest, Document(main.written, None), main.path.parent if main.path else Path.cwd(), from_script=True)


def adapt(job: Job) -> None:
    """Add a SQL file's runner or a jar's main class, once the flags are applied. The review reports wrong types."""
    if not isinstance(job.spec.get(MAIN), str) or not (main := dependencies.main_file(job.spec, job.directory)):
        return
    if main.own_name.lower().endswith(".sql"):
        _run_as_sql(job, main)
    elif "--var" in job.flags.values():
        job.findings.append(
            Finding(job.file, None, "error", "sql", "--var is for a .sql file", "pass arguments after --")
        )
    elif main.path and main.path.suffix == ".jar" and "mainClass" not in job.spec and (name := _main_class(main.path)):
        job.spec["mainClass"] = name


def _main_class(jar: Path) -> str | None:
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(jar) as archive:
        # A jar's manifest continues a long line on the next one, after a space.
        text = re.sub(r"\r?\n ", "", archive.read("META-INF/MANIFEST.MF").decode(errors="replace"))
        return found[1] if (found := re.search(r"^Main-Class: (\S+)", text, re.MULTILINE)) else None
    return None


def _run_as_sql(job: Job, file: Dependency) -> None:
    spec = job.spec
    lists = (("deps", "files"), ("deps", "pyFiles"), ("arguments",))
    shapes = ((("deps",), dict), (("sparkConf",), dict), *((keys, list) for keys in lists))
    if not all(isinstance(dig(spec, *keys), kind | None) for keys, kind in shapes):
        return
    arguments = spec["arguments"] = list(spec.get("arguments") or ())
    for index, argument in enumerate(arguments):
        if not re.match(r"[\w.-]+=", str(argument)):
            message, fix = f"a SQL job takes variables, and `{argument}` is not NAME=VALUE", "use --var NAME=VALUE"
            job.findings.append(job.finding((*job.spec_keys, "arguments", index), "error", "sql", message, fix))
    if file.path:
        values = dict(str(each).split("=", 1) for each in arguments if "=" in str(each))
        arguments += _check_statements(job, file.path, values)
    name = re.sub(r"[^\w.-]", "_", file.own_name, flags=re.ASCII)
    spec |= {MAIN: sql.__file__, "type": "Python"}
    branch(spec, "deps")["files"] = [
        *(dig(spec, "deps", "files") or ()),
        file.address if name == file.own_name else f"{file.address}#{name}",
    ]
    tables = f"{Path(sql_tables.__file__).as_uri()}#{sql.TABLES_MODULE}.py"
    spec["deps"]["pyFiles"] = [*(spec["deps"].get("pyFiles") or ()), tables]
    branch(spec, "sparkConf")[sql.FILE_SETTING] = name


def _check_statements(job: Job, path: Path, values: dict[str, str]) -> list[str]:
    """Check the SQL file, and return an argument for each placeholder that it uses."""
    try:
        text = read_text(path)
    except InputError as error:
        job.findings += error.findings
        return []
    settings = {str(key): str(value) for key, value in (job.spec.get("sparkConf") or {}).items()}
    checked = sql_file.check(text, job.file if job.from_script else str(path), values, settings)
    job.findings += checked.findings
    return [f"{name}=${{{name}}}" for name in sorted(checked.used - values.keys()) if name.startswith("sparkeks.")]
