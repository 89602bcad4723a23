"""Runs a script on real local Spark, as stock Spark with Hive or with the settings of a completed job.

Each run has a private network. A completed job finds the emulated S3 and Glue there, and may create databases.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.shipped import shipped
from sparkeks.features.feature import LocalCatalog
from sparkeks.model import database_folders
from tests.e2e import spark

HERE = Path(__file__).parent
_QUIET = {"spark.ui.showConsoleProgress": "false", "spark.sql.shuffle.partitions": "2", "spark.log.level": "ERROR"}


@dataclass(frozen=True)
class Run:
    """The folder in which a script ran."""

    folder: Path

    @property
    def results(self):
        return dict(map(json.loads, (self.folder / "results.jsonl").read_text().splitlines()))

    @property
    def glue_calls(self):
        return list(map(json.loads, (self.folder / "glue.jsonl").read_text().splitlines()))


def stock(line, folder, script, *arguments):
    """Run Apache's own Spark, with Derby as its metastore and its tables on the local disk."""
    conf = {"spark.sql.catalogImplementation": "hive", "spark.sql.warehouse.dir": str(folder / "warehouse")}
    return _submit(line, folder, conf, [], [script, str(folder / "data"), *arguments])


def local(line, folder, script, *arguments):
    """Run with the settings of `submit --local`."""
    conf = {}
    for feature in features.FEATURES:
        feature.complete_local(conf, LocalCatalog(folder / "data", ("bronze",)))
    return _submit(
        line, folder, conf, spark.class_path(line, ("iceberg", "delta")), [script, str(folder / "data"), *arguments]
    )


def completed(line, folder, script, *arguments, patch="", own=(), emulator=(), glue=True, java=spark.QUICK_START):
    """Run with the settings that the cluster would use. `own` names connectors that the job brings as its own jars."""
    stack = spark.platform(glue)
    team = stack.teams[0]
    _, conf, jars = spark.complete(stack, line, patch, own)
    setup = {
        "checkout": str(shipped()),
        "bucket": stack.bucket,
        "folders": [f"{team.prefix}/{names.EVENT_LOG_FOLDER}"],
        "databases": {
            name: database_folders.location(stack.bucket, team, name)
            for name in filter(None, (team.database, *team.own_databases))
        },
        "options": ["--log", str(folder / "glue.jsonl"), *emulator],
    }
    beside = [HERE / "beside_aws.py", json.dumps(setup)]
    arguments = [script, stack.url(team, names.DATA_FOLDER), *arguments]
    return _submit(line, folder, conf, jars, arguments, beside, java)


def _submit(line, folder, conf, jars, arguments, beside=(), java=spark.QUICK_START):
    script, *rest = arguments
    options = ["--master=local[2]", "--driver-memory=2g", "--driver-java-options", java]
    variables = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://127.0.0.1:5001/",
        "AWS_DEFAULT_REGION": spark.platform().region,
    }
    command = [*options, HERE / "jobs" / f"{script}.py", *rest]
    spark.submit(line, folder, conf | _QUIET, jars, command, beside=beside, variables=variables)
    return Run(folder)
