"""Names a metastore of its own in its code, and uses a table in it."""

from pyspark.sql import SparkSession
from recording import record

builder = SparkSession.builder.config("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:own;create=true")
spark = builder.enableHiveSupport().getOrCreate()
spark.range(3).write.saveAsTable("numbers")
record("database", spark.catalog.currentDatabase())
record("rows", spark.table("default.numbers").count())
