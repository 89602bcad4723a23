"""Written for Databricks, where a table is Delta unless it says otherwise.

With `--conf spark.sql.sources.default=delta` it must print 3. Without that, it must be refused before the table loses
a row.
"""

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
days = spark.sql("SELECT * FROM VALUES (1, 'a'), (2, 'b'), (3, 'c') t(id, day)")
days.write.mode("overwrite").partitionBy("day").saveAsTable("replaced")
days.where("day = 'c'").write.mode("overwrite").option("replaceWhere", "day = 'c'").saveAsTable("replaced")
print("RESULT", spark.table("replaced").count())
