"""Hive's own writer, partitions in custom locations, and overwrites of the folders that hold a team's tables."""

from append_together import Signals, counts, write_around, write_between
from cases import DATA, SCHEMES, keys, leftovers, on, outcome, put, report, together
from pyspark.ml.feature import Tokenizer
from pyspark.sql import SparkSession

spark = SparkSession.builder.enableHiveSupport().config("hive.exec.dynamic.partition.mode", "nonstrict").getOrCreate()
spark.sparkContext.setLogLevel("WARN")
TEAM = DATA.removesuffix("/data")
ROW = spark.range(1, numPartitions=1)


def table(name):
    return sorted(map(list, spark.table(name).collect()))


def hive_overlap(scheme):
    name, folder = f"overlap_{scheme}", on(scheme, f"{DATA}/overlap_{scheme}")
    spark.sql(f"CREATE TABLE {name} (id bigint, job string, day int) STORED AS TEXTFILE LOCATION '{folder}'")
    signals = Signals(f"{DATA}/signals/{name}")
    together(
        lambda: write_around(spark, signals, lambda frame: frame.write.insertInto(name)),
        lambda: write_between(spark, signals, lambda frame: frame.write.insertInto(name)),
    )
    return {"rows": counts(spark.table(name)), "left": leftovers(folder)}


def create(name, kind, folder, custom):
    spark.sql(f"CREATE TABLE {name} (id int) {kind} PARTITIONED BY (day int) LOCATION '{folder}'")
    spark.sql(f"ALTER TABLE {name} ADD PARTITION (day=2) LOCATION '{custom}'")


def custom_location(name, kind, scheme, custom_scheme):
    folder, custom = on(scheme, f"{DATA}/{name}"), on(custom_scheme, f"{DATA}/{name}_elsewhere")
    create(name, kind, folder, custom)
    spark.sql(f"INSERT INTO {name} VALUES (1, 1), (2, 2), (3, 3)")
    appended = table(name)
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    spark.sql(f"INSERT OVERWRITE {name} VALUES (30, 3)")
    spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
    spark.sql(f"INSERT OVERWRITE {name} PARTITION (day=2) VALUES (20)")
    in_custom = [key for key in keys(custom) if key.startswith("part-")]
    return {"appended": appended, "overwritten": table(name), "custom": len(in_custom), "left": leftovers(folder)}


def other_bucket():
    create("far", "USING parquet", f"{DATA}/far", "s3a://granted/far")
    return {"insert": outcome(lambda: spark.sql("INSERT INTO far VALUES (1, 1), (2, 2)").count()), "rows": table("far")}


def directory(scheme):
    folder = on(scheme, f"{DATA}/directory-{scheme}")
    put(f"{folder}/old")
    spark.sql(f"INSERT OVERWRITE DIRECTORY '{folder}' SELECT 7")
    return {"rows": [row.value for row in spark.read.text(folder).collect()], "left": leftovers(folder)}


for scheme in SCHEMES:
    report(f"overlap-{scheme}", hive_overlap, scheme)
    report(f"directory-{scheme}", directory, scheme)
for label, kind in {"hive": "STORED AS TEXTFILE", "parquet": "USING parquet"}.items():
    for schemes in (("s3a", "s3a"), ("s3", "s3"), ("s3", "s3a")):
        report("-".join((label, *schemes)), custom_location, "_".join((label, *schemes)), kind, *schemes)
report("other-bucket", other_bucket)

KEPT = ("data/a", "data/tables/t/f", "data/tables/x.db/t/f", "data/databases/bronze.db/t/f", "code/c/f", "event-logs/f")


def overwrite(action, folder):
    for key in KEPT:
        put(f"{TEAM}/{key}")
    result = outcome(action, folder)
    return {
        "error": result["error"] if isinstance(result, dict) else "",
        "deleted": sorted(set(KEPT) - set(keys(TEAM))),
    }


def save(folder):
    ROW.write.mode("overwrite").parquet(folder)


def overwrite_hive_table(folder):
    spark.sql(f"CREATE TABLE rooted (id int) STORED AS TEXTFILE LOCATION '{folder}'")
    spark.sql("INSERT OVERWRITE rooted VALUES (1)")


def overwrite_custom_partition(folder):
    create("astray", "USING parquet", f"{DATA}/astray", folder)
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    try:
        spark.sql("INSERT OVERWRITE astray VALUES (1, 2)")
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")


def overwrite_one_day(folder):
    writer = ROW.selectExpr("id", "1 day").write.mode("overwrite").option("partitionOverwriteMode", "dynamic")
    writer.partitionBy("day").parquet(folder)


ROUTES = {
    "dynamic": overwrite_one_day,
    "save-as-table": lambda folder: ROW.write.mode("overwrite").format("csv").saveAsTable("saved", path=folder),
    "hive-directory": lambda folder: spark.sql(f"INSERT OVERWRITE DIRECTORY '{folder}' SELECT 1"),
    "csv-directory": lambda folder: spark.sql(f"INSERT OVERWRITE DIRECTORY '{folder}' USING csv SELECT 1"),
    "hive-table": overwrite_hive_table,
    "custom-partition": overwrite_custom_partition,
    "model": lambda folder: Tokenizer().write().overwrite().save(folder),
    "delta": lambda folder: ROW.write.mode("overwrite").format("delta").save(folder),
    "s3": lambda folder: save(on("s3", folder)),
}
for name, action in ROUTES.items():
    report(f"route-{name}", overwrite, action, DATA)
INSIDE = ("data/tables/t", "data/tables/x.db/t", "data/databases/bronze.db/t")
ABOVE = ("data/", "data/tables", "data/tables/x.db", "data/databases", "data/databases/bronze.db", "code")
for folder in (*INSIDE, *ABOVE, "event-logs", ""):
    report(f"folder-{folder}", overwrite, save, f"{TEAM}/{folder}")
report("folder-all-teams", overwrite, save, TEAM.rpartition("/")[0])
put("s3a://granted/teams/red/data/f")
report("lookalike", overwrite, save, "s3a://granted/teams/red/data")
