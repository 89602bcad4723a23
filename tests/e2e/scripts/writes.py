"""Takes an S3 folder, writes to it in each usual way, and prints what reads back and which committer wrote it."""

import json
import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
folder = sys.argv[1]
rows = spark.range(4, numPartitions=2).selectExpr("id", "id % 2 AS day")
found = {}


def note(name, kind="parquet"):
    path = spark._jvm.org.apache.hadoop.fs.Path(f"{folder}/{name}/_SUCCESS")
    files = path.getFileSystem(spark._jsc.hadoopConfiguration())
    # Only S3A's own committers describe themselves in this file.
    magic = files.exists(path) and files.getFileStatus(path).getLen() > 0
    found[name] = [spark.read.format(kind).load(f"{folder}/{name}").count(), magic]


for kind in ("parquet", "csv"):
    rows.write.format(kind).partitionBy("day").save(f"{folder}/{kind}")
    note(kind, kind)

for day in (0, 1, 1):
    writer = rows.where(f"day = {day}").write.option("partitionOverwriteMode", "dynamic")
    writer.mode("overwrite").partitionBy("day").parquet(f"{folder}/option")
note("option")

spark.sql("DROP TABLE IF EXISTS days")
spark.sql(f"CREATE TABLE days (id LONG, day LONG) USING parquet PARTITIONED BY (day) LOCATION '{folder}/sql'")
spark.sql("SET spark.sql.sources.partitionOverwriteMode = dynamic")
for day in (0, 1, 1):
    spark.sql(f"INSERT OVERWRITE days SELECT id, {day} FROM range(2)")
note("sql")

stream = spark.readStream.schema(rows.schema).parquet(f"{folder}/parquet").groupBy().count().writeStream
stream = stream.option("checkpointLocation", f"{folder}/checkpoint").trigger(availableNow=True)
stream.outputMode("complete").format("memory").queryName("total").start().awaitTermination()
found["stream"] = spark.table("total").first()[0]
print("RESULT", json.dumps(found))
