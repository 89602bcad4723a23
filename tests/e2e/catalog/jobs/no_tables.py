"""Uses files, a temporary view and SQL, but no table. Records its JVM's CPU time. Usage: no_tables.py DATA"""

import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from recording import record

spark, folder = SparkSession.builder.getOrCreate(), f"{sys.argv[1]}/numbers"
spark.range(1000).selectExpr("id", "id % 10 AS digit").write.parquet(folder)
spark.read.parquet(folder).createOrReplaceTempView("numbers")
totals = spark.sql("SELECT digit, sum(id) AS total FROM numbers GROUP BY digit")
record("total", sum(row.total for row in totals.collect()))
pid = spark._jvm.java.lang.management.ManagementFactory.getRuntimeMXBean().getPid()
user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
record("cpu_s", (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"))
