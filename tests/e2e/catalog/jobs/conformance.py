"""Runs statements, and records their rows, their errors and the files that remain. Usage: conformance.py DATA FILE...

A FILE is SQL in the form of Spark's own tests, in which ${external} is a folder for external tables, or the word
`writer` for the DataFrame writer's cases.
"""

import re
import sys
from pathlib import Path

import writer_cases
from pyspark.sql import SparkSession
from recording import attempt, files, record

data, *cases = sys.argv[1:]
first = SparkSession.builder.getOrCreate()
external = f"{data}/external"
if first.catalog.currentDatabase() == "default":
    first.sql(f"CREATE DATABASE team LOCATION '{data}/team'")
    first.sql("USE team")
home = first.catalog.getDatabase(first.catalog.currentDatabase())
folders = {"home": home.locationUri, "warehouse": first.conf.get("spark.sql.warehouse.dir"), "external": external}
kept = {each.name for each in first.catalog.listDatabases()}
_TIMES = r"(Created Time|Last Access|transient_lastDdlTime|last_modified_time)\b[^,\]\n)]*"


def neutral(text):
    """Remove what may differ between two runs of stock Spark: places, times and ids."""
    for name, folder in folders.items():
        text = re.sub(r"(\w+:/*)?/?" + re.escape(re.sub(r"^\w+:/*|^/", "", folder)), f"<{name}>", text)
    text = re.sub(r'"(created_time|last_access)":"[^"]*"', "", text).replace(home.name, "team")
    return re.sub(r"#\d+|plan_id=\d+|@[0-9a-f]{5,8}\b", "#", re.sub(_TIMES, r"\1", text))


def rows(frame):
    """A command's rows keep their order."""
    lines = frame._jdf.showString(10_000, 0, False).splitlines()
    lines = [neutral(re.sub(r" *\| *", "|", line)) for line in lines if not re.fullmatch(r"[+-]*", line)]
    return [neutral(frame._jdf.schema().catalogString()), *(lines[1:] if frame.isLocal() else sorted(lines[1:]))]


def remaining(spark):
    found = {name: files(spark, folder) for name, folder in folders.items()}
    # In a local run, the first folder lies in the second.
    found["warehouse"] = {path: n for path, n in found["warehouse"].items() if not path.startswith(f"{home.name}.db/")}
    return found


def statements(file):
    text = file.read_text()
    for line in re.findall(r"^--SET (.*)", text, re.MULTILINE):
        yield from (f"SET {setting}" for setting in line.split(","))
    for name in re.findall(r"^--IMPORT (.*)", text, re.MULTILINE):
        yield from statements(next(each / name for each in file.parents if (each / name).exists()))
    code = "\n".join(line for line in text.splitlines() if not line.strip().startswith("--"))
    yield from filter(None, map(str.strip, re.split(r"(?<!\\);", code.replace("${external}", external))))


def clean(spark):
    spark.catalog.clearCache()
    catalog = spark._jsparkSession.sharedState().externalCatalog()
    for database in spark.sql("SHOW DATABASES").collect():
        if database[0] not in kept:
            catalog.dropDatabase(database[0], True, True)
            continue
        for table in spark.sql(f"SHOW TABLES IN {database[0]}").collect():
            catalog.dropTable(database[0], table[1], True, False)
        for function in spark.sql(f"SHOW USER FUNCTIONS IN {database[0]}").collect():
            if "." in function[0]:
                spark.sql(f"DROP FUNCTION {function[0]}")
    for view in spark.sql("SHOW TABLES IN global_temp").collect():
        spark.catalog.dropGlobalTempView(view[1])
    for folder in folders.values():
        path = spark._jvm.org.apache.hadoop.fs.Path(folder)
        system = path.getFileSystem(spark._jsc.hadoopConfiguration())
        for child in system.listStatus(path) if system.exists(path) else ():
            system.delete(child.getPath(), True)


for case in cases:
    session = first.newSession()
    session._jvm.SparkSession.setActiveSession(session._jsparkSession)
    session.sql(f"USE {home.name}")
    if case == "writer":
        for name, work in writer_cases.cases(session, external):
            record(f"writer: {name}", attempt(lambda work=work: rows(work())))
    else:
        for number, statement in enumerate(statements(Path(case))):
            outcome = attempt(lambda text=statement, spark=session: rows(spark.sql(text)))
            record(f"{'/'.join(Path(case).parts[-2:])}:{number}: {neutral(statement)[:300]}", outcome)
    record(f"{'/'.join(Path(case).parts[-2:])}: the files that remain", remaining(session))
    clean(first.newSession())
