"""Sums a table of each format, and records the scans that read it. Usage: scans.py DATA [explain]"""

import re
import sys

from pyspark.sql import SparkSession
from recording import record

spark = SparkSession.builder.getOrCreate()
FORMATS = {"parquet": "USING parquet", "hive": "STORED AS PARQUET", "iceberg": "USING iceberg", "delta": "USING delta"}
for name, storage in FORMATS.items():
    spark.sql(f"CREATE TABLE in_{name} {storage} AS SELECT id FROM range(0, 10, 1, 1)")
    frame = spark.sql(f"SELECT sum(id) FROM in_{name} WHERE id >= 0")
    total = frame.collect()[0][0]
    plan = frame._jdf.queryExecution().executedPlan().toString().partition("== Initial Plan")[0]
    record(name, [total, sorted(set(re.findall(r"\b\w*Scan\b", plan)))])
if sys.argv[2:]:
    explainer = spark._jvm.com.nvidia.spark.rapids.ExplainPlan
    record("explained", explainer.explainPotentialGpuPlan(spark.table("in_hive")._jdf, "ALL"))
