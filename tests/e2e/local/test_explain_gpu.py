"""The real RAPIDS jar with the pinned Spark. Explain-only mode is all of it that runs without a GPU."""

import re
import zipfile

import pytest

from sparkeks.features.rapids.versions import SHIMS
from sparkeks.run.local.explain import rapids_jar

JOB = """
from pyspark.sql import SparkSession, functions as F

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("ERROR")
numbers = spark.range(100, numPartitions=2)
print("sum", numbers.agg(F.sum("id")).head()[0])
numbers.select(F.udf(lambda n: n + 1, "long")("id")).collect()
numbers.select(F.regexp_replace(F.col("id").cast("string"), "(?<=1)2", "x")).collect()
"""


def test_the_version_table_is_what_the_jar_holds():
    with zipfile.ZipFile(rapids_jar(print)) as jar:
        shims = {shim[1] for name in jar.namelist() if (shim := re.match(r"spark(\d+)/", name))}
    assert shims == {version.replace(".", "") for version in SHIMS}


def test_explain_gpu_names_what_stays_on_the_cpu_and_nothing_else(cli, tmp_path):
    (tmp_path / "etl.py").write_text(JOB)
    result = cli("submit", tmp_path / "etl.py", "--local", "--explain-gpu")
    assert result.returncode == 0, result.stderr
    assert "sum 4950" in result.stdout
    listed = re.findall(r"^  (\w+)", result.stdout.partition("What would stay on the CPU")[2], re.MULTILINE)
    assert sorted(listed) == ["BatchEvalPythonExec", "RegExpReplace"]
    assert "lookbehind" in result.stdout


@pytest.mark.parametrize(
    ("example", "result"),
    [("iceberg-merge", "Merged day 1: 100 orders"), ("delta-merge", "120 products, 1150 in stock")],
)
def test_rapids_plans_queries_on_the_images_table_formats(cli, root, tmp_path, example, result):
    done = cli("submit", root / f"examples/{example}.yaml", "--local", "--explain-gpu", cwd=tmp_path)
    assert (done.returncode, result in done.stdout) == (0, True), done.stderr
