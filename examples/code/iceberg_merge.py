"""Merges a day's orders into an Iceberg table in the team's database. Usage: iceberg_merge.py DAY

Each day brings 100 new orders and ships half of the day before's. Running a day again changes nothing.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

day = int(sys.argv[1])
spark = SparkSession.builder.getOrCreate()
spark.sql("CREATE TABLE IF NOT EXISTS orders (id BIGINT, status STRING, cents BIGINT) USING iceberg")

placed = spark.range(100 * (day - 1), 100 * day).withColumn("status", F.lit("placed"))
shipped = spark.range(max(0, 100 * (day - 2)), 100 * (day - 1), 2).withColumn("status", F.lit("shipped"))
placed.union(shipped).withColumn("cents", 500 + F.col("id") * 7 % 1000).createOrReplaceTempView("changes")
spark.sql("""
    MERGE INTO orders USING changes ON orders.id = changes.id
    WHEN MATCHED AND changes.status = 'shipped' THEN UPDATE SET *
    WHEN NOT MATCHED THEN INSERT *
""")
print(f"Merged day {day}: {spark.table('orders').count()} orders")
spark.stop()
