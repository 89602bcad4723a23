"""Uses Hive, Parquet, Iceberg and Delta tables side by side. Usage: formats.py DATA [SETTING=VALUE...]

The settings are made in this code, as jobs from other platforms make theirs.
"""

import sys

from pyspark.sql import SparkSession
from recording import attempt, case, record

data, *settings = sys.argv[1:]
builder = SparkSession.builder
for setting in settings:
    builder = builder.config(*setting.split("=", 1))
spark = builder.getOrCreate()
home = spark.catalog.currentDatabase()
days = spark.sql("SELECT * FROM VALUES (1, 'a'), (2, 'b'), (3, 'c') t(id, day)").coalesce(1)


def run(*statements):
    *_, last = map(spark.sql, statements)
    return sorted(map(list, last.collect()), key=str)


def merge(table):
    return f"MERGE INTO {table} t USING (SELECT 3 id, 'x' day) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"


@case
def iceberg():
    days.write.format("iceberg").saveAsTable("Ice")
    first = run(f"SELECT snapshot_id FROM {home}.ice.snapshots")[0][0]
    run(merge("ICE"), "DELETE FROM ice WHERE id = 1", "ALTER TABLE ice ADD PARTITION FIELD day")
    run("ALTER TABLE ice CREATE BRANCH Audit", "CALL system.rewrite_manifests('ice')")
    run("CALL system.rewrite_data_files(table => 'ice', strategy => 'sort', sort_order => 'id DESC')")
    by_format = spark.read.format("iceberg").load(f"{home}.ice").count()
    then = run(f"SELECT count(*) FROM ice VERSION AS OF {first}")
    return [run("SELECT * FROM ice"), run(f"SELECT count(*) FROM sparkeks.{home}.ice"), by_format, then]


@case
def delta():
    days.write.format("delta").partitionBy("day").saveAsTable("Lake")
    run(merge("lake"), "UPDATE lake SET id = 20 WHERE id = 2", "ALTER TABLE lake ADD COLUMNS (note STRING)")
    return [
        run("SELECT * FROM lake"),
        run("SELECT count(*) FROM lake VERSION AS OF 0"),
        len(run("DESCRIBE HISTORY lake")),
    ]


@case
def one_view_over_four_formats():
    run("CREATE DATABASE IF NOT EXISTS bronze", "CREATE TABLE bronze.hives STORED AS PARQUET AS SELECT 100 AS id")
    days.write.saveAsTable("plain")
    union = " UNION ALL ".join(f"SELECT id FROM {name}" for name in ("ice", "lake", "plain", "bronze.hives"))
    return [run(f"CREATE VIEW every AS {union}", "SELECT sum(id) FROM every"), [each[1] for each in run("SHOW TABLES")]]


if settings:
    sys.exit()


@case
def delta_by_path_and_api():
    from delta import DeltaTable

    run(
        f"CREATE TABLE outside USING delta LOCATION '{data}/lake' AS SELECT 1 AS id",
        f"UPDATE delta.`{data}/lake` SET id = 2",
    )
    run("CREATE OR REPLACE TABLE outside USING delta AS SELECT id + 1 AS id FROM outside")
    found = DeltaTable.forName(spark, "outside").toDF().first()[0]
    if data.startswith("s3"):
        import boto3

        for name in ("lake", "outside"):
            entry = boto3.client("glue").get_table(DatabaseName=home, Name=name)["Table"]
            storage = entry["StorageDescriptor"]
            record(
                f"entry of {name}",
                [
                    [each["Name"] for each in storage["Columns"]],
                    storage["Location"].split("/data/")[1],
                    entry["Parameters"]["table_type"],
                ],
            )
    return [found, run("DROP TABLE outside", f"SELECT * FROM delta.`{data}/lake`")]


@case
def a_renamed_iceberg_table_keeps_its_files():
    run("CREATE TABLE orders USING iceberg AS SELECT 1 AS id", "ALTER TABLE orders RENAME TO old_orders")
    run("CREATE TABLE orders USING iceberg AS SELECT 2 AS id")
    locations = {
        dict(each[:2] for each in run(f"DESCRIBE EXTENDED {name}"))["Location"] for name in ("orders", "old_orders")
    }
    return [
        len(locations),
        run("DROP TABLE orders", "CREATE TABLE orders AS SELECT 3 AS id", "SELECT * FROM orders, old_orders"),
    ]


@case
def a_reader_sees_the_commits_of_others():
    before = run("SELECT count(*) FROM old_orders")
    run(f"INSERT INTO sparkeks.{home}.old_orders VALUES (5)")
    return [before, run("SELECT count(*) FROM old_orders")]


@case
def replace_where_on_delta():
    days.where("day = 'a'").selectExpr("10 AS id", "day", "'n' AS note").write.mode("overwrite").option(
        "replaceWhere", "day = 'a'"
    ).insertInto("lake")
    return run("SELECT id FROM lake")


def replace_where():
    return days.where("day = 'c'").write.mode("overwrite").option("replaceWhere", "day = 'c'")


days.write.parquet(f"{data}/days")
run(
    "CREATE TABLE was_hive USING iceberg PARTITIONED BY (day) "
    "TBLPROPERTIES ('hive.stored-as' = 'PARQUET') AS SELECT 1 id, 'a' day"
)
REFUSED = {
    "overwrite Iceberg as Parquet": lambda: days.write.mode("overwrite").saveAsTable("ice"),
    "append to Iceberg as Parquet": lambda: days.write.mode("append").saveAsTable("ice"),
    "replace Iceberg with no format": lambda: run("CREATE OR REPLACE TABLE ice AS SELECT 1 AS id"),
    "replace Iceberg with Delta": lambda: run("CREATE OR REPLACE TABLE ice USING delta AS SELECT 1 AS id"),
    "replace Parquet with Iceberg": lambda: run("CREATE OR REPLACE TABLE plain USING iceberg AS SELECT 1 AS id"),
    "create Iceberg over Parquet": lambda: run("CREATE TABLE plain USING iceberg AS SELECT 1 AS id"),
    "drop the team's database": lambda: run("DROP DATABASE bronze CASCADE"),
    "like Iceberg": lambda: run("CREATE TABLE copy LIKE ice"),
    "merge into Parquet": lambda: run(merge("plain")),
    "delete from Hive": lambda: run("DELETE FROM bronze.hives WHERE id = 100"),
    "replaceWhere with saveAsTable": lambda: replace_where().saveAsTable("plain"),
    "replaceWhere with insertInto": lambda: replace_where().insertInto("plain"),
    "replaceWhere on a path": lambda: replace_where().parquet(f"{data}/days"),
    "replaceWhere on Iceberg": lambda: replace_where().format("iceberg").save(f"{home}.ice"),
    "a Hive table in the Iceberg catalog": lambda: run(f"CREATE TABLE sparkeks.{home}.h (id INT) STORED AS PARQUET"),
    "overwrite what was created as Hive": lambda: run("INSERT OVERWRITE was_hive VALUES (2, 'b')"),
}
for name, work in REFUSED.items():
    record(name, attempt(work))


@case
def delta_as_the_default_format():
    run("SET spark.sql.sources.default=delta", "CREATE TABLE unnamed AS SELECT 1 AS id", "UPDATE unnamed SET id = 2")
    return run("RESET spark.sql.sources.default", "SELECT * FROM unnamed")


@case
def nothing_was_lost():
    run("CREATE TABLE IF NOT EXISTS ice (id INT, day STRING)")
    counts = [spark.table(name).count() for name in ("ice", "plain", "bronze.hives", "was_hive")]
    return [*counts, spark.read.parquet(f"{data}/days").count(), spark.catalog.tableExists("copy")]
