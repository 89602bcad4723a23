"""Each case is what Spark gives and what Comet gives."""

from cases import DATA, outcome, report
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("WARN")
FILES = f"parquet.`{DATA}/values`"
spark.sql(
    r"""SELECT * FROM VALUES
        (1, date'2026-01-01', X'FF', '\u00012026-01-01 01:02:03'),
        (2, date'2026-01-02', X'FE', '\u30002026-01-01 01:02:03') AS (id, day, bytes, text)"""
).coalesce(1).write.parquet(f"{DATA}/values")
spark.sql(f"SELECT string(bytes) FROM {FILES}").write.text(f"{DATA}/lines")
spark.conf.unset("spark.comet.shuffle.mode")
QUERIES = {
    "raw-lines": f"SELECT hex(binary(value)) FROM (SELECT DISTINCT value FROM text.`{DATA}/lines`)",
    "nested-bytes": f"SELECT count(DISTINCT concat(string(bytes), 'x')) FROM {FILES}",
    "grouped-timestamp": f"SELECT count(*) FROM {FILES} GROUP BY try_cast(text AS timestamp)",
    "bytes": f"SELECT hex(binary(concat(string(bytes), 'x'))), string(bytes) = string(X'FE') FROM {FILES}",
    "distinct-bytes": f"SELECT count(DISTINCT string(bytes)) FROM {FILES}",
    "shuffled-bytes": f"SELECT hex(binary(s)) FROM (SELECT /*+ REPARTITION(2, id) */ id, string(bytes) s FROM {FILES})",
    "padded-timestamp": f"SELECT id, string(try_cast(text AS timestamp)) FROM {FILES}",
    "padded-timestamp-ntz": f"SELECT id, string(try_cast(text AS timestamp_ntz)) FROM {FILES}",
    "file-name": f"SELECT id, input_file_name() LIKE '%/values/part-%' FROM {FILES} WHERE id > 1",
    "file-name-with-dates": f"SELECT string(day), input_file_block_length() > 0 FROM {FILES} WHERE id > 1",
}


def rows(query):
    return sorted(map(list, spark.sql(query).collect()), key=str)


def on_both(query):
    found = []
    for enabled in ("false", "true"):
        spark.conf.set("spark.comet.enabled", enabled)
        found.append(outcome(rows, query))
    return found


def change_delta():
    table = f"delta.`{DATA}/delta`"
    spark.range(4, numPartitions=1).write.format("delta").save(f"{DATA}/delta")
    spark.sql(f"DELETE FROM {table} WHERE id = 0")
    spark.sql(f"UPDATE {table} SET id = 10 WHERE id = 1")
    return sorted(row.id for row in spark.table(table).collect())


def operators(query):
    frame = spark.sql(query)
    frame.collect()
    return frame._jdf.queryExecution().executedPlan().toString().partition("== Initial Plan")[0]


report("plan", operators, f"SELECT string(id + 1) FROM {FILES}")
for name, query in QUERIES.items():
    report(name, on_both, query)
report("delta", change_delta)
