from pyspark.sql import SparkSession

SparkSession.builder.getOrCreate().range(10).write.saveAsTable("numbers")
