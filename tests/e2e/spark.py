"""Runs a script on real local Spark with the image's jars, in a private network beside an emulator."""

import os
import re
import subprocess
from dataclasses import replace
from functools import cache

from sparkeks import features
from sparkeks.base.shipped import shipped
from sparkeks.model import image
from sparkeks.model.project import load_stack
from sparkeks.model.runtime import PYTHON, RUNTIMES
from sparkeks.sandbox import tools
from sparkeks.toolchain import java
from tests.jobs.support import codes, reviewed, spec_of

AWS = "http://127.0.0.1:5000"
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
# The sandbox's images have these too.
_SITE = {"fs.s3a.endpoint": AWS, "fs.s3a.path.style.access": "true"}
_CLUSTER_ONLY = re.compile(r"spark\.(kubernetes|executor|driver|dynamicAllocation|decommission|storage|ui|metrics)\.")
_SMALL = {"spark.ui.enabled": "false", "spark.databricks.delta.snapshotPartitions": "1"}


@cache
def platform(glue=True):
    """Return the stack `dev` with every runtime, and with one more database for its team."""
    dev = load_stack(shipped(), "dev")
    changes = {"runtimes": tuple(RUNTIMES), "catalog": dev.settings.catalog.model_copy(update={"glue": glue})}
    offline = replace(dev, settings=dev.settings.model_copy(update=changes)).offline_platform()
    team = offline.teams[0].model_copy(update={"own_databases": ("bronze",) if glue else ()})
    return offline.model_copy(update={"teams": (team,)})


def tool(name):
    """Install one of the sandbox's tools, and return its folder."""
    found = next(each for each in tools.required(runtimes=tuple(RUNTIMES), rapids=True) if each.name == name)
    found.install(print)
    return found.folder


def home(line):
    return tool(f"spark-{line}") / f"lib/python{PYTHON}/site-packages/pyspark"


def class_path(line, connectors):
    # Our classes are compiled against Spark's.
    home(line)
    folders = [tool(f"jars-{line}"), tool(f"classes-{line}")]
    return [*folders, *(each / image.CONNECTORS_FOLDER / name for each in folders for name in connectors)]


def complete(stack, line, patch, own):
    """Return a completed job's spec, its settings for local Spark, and the folders of its jars.

    `own` names the connectors that the job brings as its own jars.
    """
    job = reviewed(stack, f"sparkVersion: {RUNTIMES[line].spark}", patch)
    assert codes(job, "error") == []
    spec = spec_of(job)
    conf = spec["sparkConf"] | {f"spark.hadoop.{key}": value for key, value in spec.get("hadoopConf", {}).items()}
    conf = {key: value for key, value in conf.items() if not _CLUSTER_ONLY.match(key)}
    plugins = conf.get("spark.plugins", "")
    engines = [name for name in RUNTIMES[line].engines if features.ENGINES[name].plugin in plugins]
    jars = class_path(line, [name for name in ("iceberg", "delta", *engines) if name not in own])
    if features.ENGINES[features.GPU_ENGINE].plugin in plugins:
        jars.append(tool("rapids"))
    if own:
        conf["spark.jars"] = ",".join(str(jar) for each in class_path(line, own)[2:] for jar in each.glob("*.jar"))
    return spec, conf, jars


def submit(line, folder, conf, jars, arguments, *, beside=(), variables=None, site=None):
    """Run `spark-submit` with these arguments in the folder, and return what it printed.

    `beside` is a script with its arguments, which starts an emulator and then runs the rest of its command line.
    `site` has more properties for Hadoop's core-site.xml.
    """
    folder.mkdir(parents=True, exist_ok=True)
    properties = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in (_SITE | (site or {})).items()
    )
    (folder / "core-site.xml").write_text(f"<configuration>{properties}</configuration>")
    env = {
        **java.variables(),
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
        "AWS_ENDPOINT_URL": AWS,
        "AWS_REGION": platform().region,
        **(variables or {}),
    }
    first = (
        [tool("emulator") / "bin/python", *beside] if beside else ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    )
    command = ["unshare", "--map-root-user", "--net", *first, home(line) / "bin/spark-submit"]
    command += [part for key, value in (conf | _SMALL).items() for part in ("--conf", f"{key}={value}")]
    with (folder / "log").open("w") as log:
        done = subprocess.run([*command, *arguments], cwd=folder, env=env, stdout=log, stderr=subprocess.STDOUT)
    printed = (folder / "log").read_text(errors="replace")
    assert done.returncode == 0, printed[-8000:]
    return printed
