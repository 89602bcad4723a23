"""Queries one day of a table with many partitions, and then lists them all. Usage: one_day.py DATA PARTITIONS"""

import sys
from datetime import date, timedelta
from pathlib import Path

import boto3
from pyspark.sql import SparkSession
from recording import record

folder, count = f"{sys.argv[1]}/many", int(sys.argv[2])
spark, glue = SparkSession.builder.getOrCreate(), boto3.client("glue")
spark.range(3).write.parquet(f"{folder}/day=2000-01-08")
spark.sql(f"CREATE EXTERNAL TABLE many (id BIGINT) PARTITIONED BY (day STRING) STORED AS PARQUET LOCATION '{folder}'")
days = [str(date(2000, 1, 1) + timedelta(number)) for number in range(count)]
partitions = [{"Values": [day], "StorageDescriptor": {"Location": f"{folder}/day={day}"}} for day in days]
for start in range(0, count, 100):
    batch = partitions[start : start + 100]
    glue.batch_create_partition(
        DatabaseName=spark.catalog.currentDatabase(), TableName="many", PartitionInputList=batch
    )

record("calls_before", len(Path("glue.jsonl").read_text().splitlines()))
record("rows", spark.sql("SELECT * FROM many WHERE day = '2000-01-08'").count())
record("calls_after", len(Path("glue.jsonl").read_text().splitlines()))
record("listed", spark.sql("SHOW PARTITIONS many").count())
