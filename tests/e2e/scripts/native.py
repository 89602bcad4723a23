"""What an engine could get wrong. Each entry is a result, and the scans that produced it."""

import json
import re
import sys

from delta.tables import DeltaTable
from pyspark.sql import SparkSession

spark, folder = SparkSession.builder.getOrCreate(), sys.argv[1]


def run(frame):
    rows = sorted(list(row) for row in frame.collect())
    plan = frame._jdf.queryExecution().executedPlan().toString().partition("== Initial Plan")[0]
    return [rows, sorted(set(re.findall(r"\b\w*Scan\b", plan)))]


for kind in ("datetime", "int96"):
    spark.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "LEGACY")
spark.sql("SELECT 1 n, date'1001-01-01' d, array(timestamp'1001-01-01 01:02:03') t").write.parquet(f"{folder}/old")
old = spark.read.parquet(f"{folder}/old")
found = {
    "numbers": run(old.select("n")),
    "dates": run(old.where("d = date'1001-01-01'").selectExpr("string(d)")),
    "timestamps": run(old.selectExpr("string(t[0])")),
}
spark.conf.set("spark.sparkeks.comet.nativeDates", "true")
found["native_dates"] = run(old.selectExpr("string(d)"))

spark.range(10).write.format("iceberg").mode("overwrite").saveAsTable("digits")
spark.sql("DELETE FROM digits WHERE id = 9")
found["iceberg"] = run(spark.sql("SELECT sum(id) FROM digits"))

spark.conf.set("spark.databricks.delta.snapshotPartitions", 1)
spark.range(10).coalesce(1).write.format("delta").option("delta.enableDeletionVectors", "true").save(f"{folder}/delta")
DeltaTable.forPath(spark, f"{folder}/delta").delete("id = 9")
found["delta"] = run(spark.read.format("delta").load(f"{folder}/delta").groupBy().sum("id"))
print("RESULT", json.dumps(found))
