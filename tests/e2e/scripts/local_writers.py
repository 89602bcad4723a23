"""Writes to a path on the pods' own disks with each kind of writer, and prints whether that was stopped."""

import json

from pyspark.sql import SparkSession

builder = SparkSession.builder.config("spark.task.maxFailures", 1)
builder = builder.config("spark.sql.catalog.disk", "org.apache.iceberg.spark.SparkCatalog")
builder = builder.config("spark.sql.catalog.disk.type", "hadoop")
spark = builder.config("spark.sql.catalog.disk.warehouse", "/tmp/iceberg").getOrCreate()
rows = spark.range(3, numPartitions=1)


def is_stopped(write):
    try:
        write()
    except Exception as error:
        return "is on each pod's own disk" in str(error)
    return False


writers = {
    "rdd": lambda: rows.rdd.saveAsTextFile("/tmp/rdd"),
    "csv": lambda: rows.write.csv("/tmp/csv"),
    "delta": lambda: rows.write.format("delta").save("/tmp/delta"),
    "iceberg": lambda: rows.writeTo("disk.db.numbers").create(),
}
print("RESULT", json.dumps({name: is_stopped(write) for name, write in writers.items()}))
