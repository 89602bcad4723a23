"""Takes an S3 folder. Must print 3 twice."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.enableHiveSupport().getOrCreate()
folder = sys.argv[1]
spark.sql("SELECT * FROM VALUES (1, 'a'), (2, 'b'), (3, 'c') t(id, day)").write.partitionBy("day").parquet(folder)
spark.sql(f"CREATE EXTERNAL TABLE landed (id INT) PARTITIONED BY (day STRING) STORED AS PARQUET LOCATION '{folder}'")
spark.sql("MSCK REPAIR TABLE landed")
print("RESULT", spark.table("landed").count(), spark.read.parquet(folder).count())
