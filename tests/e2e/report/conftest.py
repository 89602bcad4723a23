import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def spark_home():
    return Path(pytest.importorskip("pyspark").__file__).parent


@pytest.fixture(scope="session")
def spark_env(spark_home):
    return os.environ | {
        "SPARK_HOME": str(spark_home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "PYSPARK_PYTHON": sys.executable,
        # Short runs spend most of their time in the optimising compiler.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }


@pytest.fixture(scope="session")
def spark_submit(spark_home, spark_env):
    def submit(script, *args, master="local[2]", conf=None, env=None):
        conf = {"spark.ui.enabled": "false", "spark.log.level": "WARN", "spark.driver.memory": "2g", **(conf or {})}
        options = [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
        command = [spark_home / "bin" / "spark-submit", "--master", master, *options, script, *args]
        return subprocess.run(command, env=spark_env | (env or {}), capture_output=True, text=True)

    return submit
