"""Sums up the table that iceberg_merge.py keeps, and saves the result as another table."""

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
totals = spark.sql("SELECT status, count(*) AS orders, sum(cents) AS cents FROM orders GROUP BY status")
totals.write.format("iceberg").mode("overwrite").saveAsTable("order_totals")
for row in spark.table("order_totals").sort("status").collect():
    print(f"{row.status}: {row.orders} orders, {row.cents} cents")
print("Tables:", *sorted(row.tableName for row in spark.sql("SHOW TABLES").collect()))
spark.stop()
