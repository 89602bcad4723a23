"""What a job may do under the default catalog. Prints each step's result as JSON. Usage: everyday_tables.py FOLDER"""

import json
import sys

from delta import DeltaTable, configure_spark_with_delta_pip
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

folder = sys.argv[1]
spark = configure_spark_with_delta_pip(SparkSession.builder).config("spark.sql.shuffle.partitions", 2).getOrCreate()
spark.conf.set("spark.databricks.delta.snapshotPartitions", 1)
rows = spark.range(6, numPartitions=1).withColumn("day", (F.col("id") % 2).cast("int"))
results = {}


def step(work):
    try:
        results[work.__name__] = work()
    except Exception as error:
        results[work.__name__] = f"{type(error).__name__}: {str(error)[:400]}"


def one(*statements):
    *_, last = map(spark.sql, statements)
    return last.first()[0]


@step
def views():
    rows.createOrReplaceTempView("numbers")
    rows.createOrReplaceGlobalTempView("numbers")
    return one("SELECT count(*) FROM numbers JOIN global_temp.numbers USING (id)")


@step
def sql_on_paths():
    for kind in ("parquet", "json", "avro"):
        rows.write.format(kind).mode("overwrite").save(f"{folder}/{kind}")
    return [one(f"SELECT sum(id) FROM {kind}.`{folder}/{kind}`") for kind in ("parquet", "json", "avro")]


@step
def save_as_table():
    rows.write.mode("overwrite").partitionBy("day").saveAsTable("days")
    rows.write.mode("append").partitionBy("day").saveAsTable("days")
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    rows.where("id = 1").write.insertInto("days", overwrite=True)
    spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
    return [spark.table("days").count(), spark.catalog.tableExists("days"), spark.catalog.tableExists("nights")]


@step
def sql_on_tables():
    one(
        "CREATE OR REPLACE TABLE kept USING iceberg AS SELECT * FROM numbers",
        "DELETE FROM kept WHERE id = 0",
        "SELECT 1",
    )
    spark.sql("ALTER TABLE kept ADD COLUMN note STRING")
    spark.sql("UPDATE kept SET note = 'odd' WHERE day = 1")
    spark.sql("CALL system.expire_snapshots(table => 'kept', retain_last => 1)")
    counted = one("SELECT count(note) FROM kept")
    listed = "kept" in [table.name for table in spark.catalog.listTables()]
    spark.sql("DROP TABLE kept PURGE")
    return [counted, listed, spark.catalog.tableExists("kept")]


@step
def delta_by_path():
    table = f"delta.`{folder}/delta`"
    spark.sql(f"CREATE OR REPLACE TABLE {table} USING delta AS SELECT * FROM numbers")
    first = one(f"DESCRIBE HISTORY {table} LIMIT 1")
    spark.sql(f"INSERT INTO {table} VALUES (10, 0)")
    spark.sql(f"MERGE INTO {table} t USING numbers n ON t.id = n.id AND n.day = 1 WHEN MATCHED THEN DELETE")
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('owner.team' = 'a')")
    spark.sql(f"OPTIMIZE {table}")
    made = DeltaTable.createIfNotExists(spark).location(f"{folder}/built").addColumn("id", "LONG").execute()
    then = one(f"SELECT sum(id) FROM {table} VERSION AS OF {first}")
    return [one(f"SELECT sum(id) FROM {table}"), then, made.toDF().columns]


@step
def files_as_a_table():
    return one(f"CREATE TABLE outside USING parquet LOCATION '{folder}/parquet'", "SELECT count(*) FROM outside")


@step
def another_format():
    rows.write.format("csv").saveAsTable("words")
    return one("SELECT sum(id) FROM words")


print("RESULT", json.dumps(results))
spark.stop()
