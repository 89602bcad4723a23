"""Writes sales as Parquet and shops as a table, and saves each region's totals. Usage: sales.py FOLDER"""

import sys

from pyspark.sql import SparkSession

spark, folder = SparkSession.builder.getOrCreate(), sys.argv[1]
spark.range(200_000).selectExpr("id % 40 AS shop", "id % 997 AS cents").write.mode("overwrite").parquet(folder)
shops = spark.range(40).selectExpr("id AS shop", "concat('region-', id % 3) AS region")
shops.write.format("iceberg").mode("overwrite").saveAsTable("shops")

spark.read.parquet(folder).createOrReplaceTempView("sales")
totals = spark.sql(
    "SELECT region, count(*) AS sales, sum(cents) AS cents FROM sales JOIN shops USING (shop) GROUP BY 1"
)
totals.write.format("iceberg").mode("overwrite").saveAsTable("region_totals")
for row in spark.table("region_totals").sort("region").collect():
    print(f"{row.region}: {row.sales} sales, {row.cents} cents")
spark.stop()
