"""Runs a script on real local Spark, as stock Spark with Hive or with the settings of a completed job.

Each run has a private network. A completed job finds the emulated S3 and Glue there, and may create databases.
"""

import json
import os
import re
import subprocess
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.shipped import shipped
from sparkeks.features.feature import LocalCatalog
from sparkeks.model import database_folders, image
from sparkeks.model.project import load_stack
from sparkeks.model.runtime import PYTHON, RUNTIMES
from sparkeks.sandbox import tools
from tests.jobs.support import codes, reviewed, spec_of

HERE = Path(__file__).parent
_AWS = "http://127.0.0.1:5000"
_CLUSTER_ONLY = re.compile(r"spark\.(kubernetes|executor|driver|dynamicAllocation|decommission|storage|ui|metrics)\.")
_SMALL = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.log.level": "ERROR",
}
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
_SITE = f"""<configuration>
<property><name>fs.s3a.endpoint</name><value>{_AWS}</value></property>
<property><name>fs.s3a.path.style.access</name><value>true</value></property>
</configuration>"""


@cache
def platform(glue=True):
    """Return the stack `dev` with every runtime, and with one more database for its team."""
    dev = load_stack(shipped(), "dev")
    changes = {"runtimes": tuple(RUNTIMES), "catalog": dev.settings.catalog.model_copy(update={"glue": glue})}
    offline = replace(dev, settings=dev.settings.model_copy(update=changes)).offline_platform()
    team = offline.teams[0].model_copy(update={"own_databases": ("bronze",) if glue else ()})
    return offline.model_copy(update={"teams": (team,)})


def tool(name):
    found = next(each for each in tools.required(rapids=True) if each.name == name)
    found.install(print)
    return found.folder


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
        line, folder, conf, class_path(line, ("iceberg", "delta")), [script, str(folder / "data"), *arguments]
    )


def completed(line, folder, script, *arguments, patch="", own=(), emulator=(), glue=True, java=QUICK_START):
    """Run with the settings that the cluster would use. `own` names connectors that the job brings as its own jars."""
    stack = platform(glue)
    job, team = reviewed(stack, f"sparkVersion: {RUNTIMES[line].spark}", patch), stack.teams[0]
    assert codes(job, "error") == []
    conf = {key: value for key, value in spec_of(job)["sparkConf"].items() if not _CLUSTER_ONLY.match(key)}
    plugins = conf.get("spark.plugins", "")
    engines = [name for name in RUNTIMES[line].engines if features.ENGINES[name].plugin in plugins]
    jars = class_path(line, [name for name in ("iceberg", "delta", *engines) if name not in own])
    if features.ENGINES[features.GPU_ENGINE].plugin in plugins:
        jars.append(tool("rapids"))
    if own:
        conf["spark.jars"] = ",".join(str(jar) for each in class_path(line, own)[2:] for jar in each.glob("*.jar"))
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
    beside = [tool("emulator") / "bin/python", HERE / "beside_aws.py", json.dumps(setup)]
    arguments = [script, stack.url(team, names.DATA_FOLDER), *arguments]
    return _submit(line, folder, conf, jars, arguments, beside, java)


def home(line):
    return tool(f"spark-{line}") / f"lib/python{PYTHON}/site-packages/pyspark"


def class_path(line, connectors):
    # Our classes are compiled against Spark's.
    home(line)
    folders = [tool(f"jars-{line}"), tool(f"classes-{line}")]
    return [*folders, *(each / image.CONNECTORS_FOLDER / name for each in folders for name in connectors)]


def _submit(line, folder, conf, jars, arguments, beside=(), java=QUICK_START):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "core-site.xml").write_text(_SITE)
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "SPARK_HOME": str(home(line)),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "HADOOP_CONF_DIR": str(folder),
        image.CLASS_PATH_VARIABLE: os.pathsep.join(f"{each}/*" for each in jars),
        "PYSPARK_PYTHON": str(tool(f"spark-{line}") / "bin/python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": _AWS,
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://127.0.0.1:5001/",
        "AWS_REGION": platform().region,
        "AWS_DEFAULT_REGION": platform().region,
    }
    network = beside or ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = ["unshare", "--map-root-user", "--net", *network, home(line) / "bin/spark-submit", "--master=local[2]"]
    command += ["--driver-memory=2g", "--driver-java-options", java]
    command += [part for key, value in (conf | _SMALL).items() for part in ("--conf", f"{key}={value}")]
    command += [HERE / "jobs" / f"{arguments[0]}.py", *arguments[1:]]
    with (folder / "log").open("w") as log:
        done = subprocess.run(command, cwd=folder, env=env, stdout=log, stderr=subprocess.STDOUT)
    assert done.returncode == 0, (folder / "log").read_text()[-6000:]
    return Run(folder)
