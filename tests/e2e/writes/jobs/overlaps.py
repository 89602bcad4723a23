"""A whole write happens while another to the same place is half done."""

from contextlib import suppress
from pathlib import Path

from append_together import Signals, counts, rows, write_around, write_between
from cases import DATA, SCHEMES, leftovers, on, report, together
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("WARN")
CLASSIC = {"fs.s3a.committer.name": "file"}


def append(**options):
    return lambda frame, folder: frame.write.mode("append").options(**options).parquet(folder)


def append_by_day(frame, folder):
    frame.write.mode("append").partitionBy("day").parquet(folder)


def overwrite_own_partition(frame, folder):
    frame.write.mode("overwrite").option("partitionOverwriteMode", "dynamic").partitionBy("job").parquet(folder)


def fail(write):
    def failing(frame, folder):
        with suppress(Exception):
            write(frame.withColumn("id", F.raise_error("on purpose").cast("long")), folder)

    return failing


def overlap(folder, first, second):
    signals = Signals(f"{DATA}/signals/{folder.replace(':', '').replace('/', '-')}")
    together(
        lambda: write_around(spark, signals, lambda frame: first(frame, folder)),
        lambda: write_between(spark, signals, lambda frame: second(frame, folder)),
    )
    left = leftovers(folder) if "://" in folder else [path.name for path in Path(folder).iterdir() if path.is_dir()]
    return {"rows": counts(spark.read.parquet(folder)), "left": left}


WRITES = {
    "append": append(),
    "partitioned": append_by_day,
    "dynamic": overwrite_own_partition,
    "named-magic": append(**{"fs.s3a.committer.name": "magic"}),
    "classic": append(**CLASSIC),
    "summary": append(**{"parquet.summary.metadata.level": "ALL"}),
}
for name, write in WRITES.items():
    report(name, overlap, f"{DATA}/{name}", write, write)
report("s3", overlap, on("s3", f"{DATA}/s3"), append_by_day, append_by_day)
report("volume", overlap, str(Path.cwd() / "volume"), append(), append())
for name in ("append", "classic"):
    report(f"{name}-beside-failure", overlap, f"{DATA}/{name}-beside-failure", WRITES[name], fail(WRITES[name]))


def save_as_text(folder):
    spark.sparkContext.parallelize(range(4), 2).saveAsTextFile(folder)
    with suppress(Exception):
        spark.sparkContext.parallelize([9], 1).saveAsTextFile(folder)
    return sorted(spark.sparkContext.textFile(folder).collect())


def stream_twice(folder):
    """The second query goes on from the first one's checkpoint, with its state."""
    for name in ("first", "second"):
        rows(spark, name, 2).write.mode("append").parquet(f"{folder}/in")
        stream = spark.readStream.schema("id long, job string").parquet(f"{folder}/in").dropDuplicates(["id"])
        writer = stream.writeStream.option("checkpointLocation", f"{folder}/checkpoint").trigger(availableNow=True)
        writer.start(f"{folder}/out").awaitTermination()
    return counts(spark.read.parquet(f"{folder}/out"))


for scheme in SCHEMES:
    report(f"text-{scheme}", save_as_text, on(scheme, f"{DATA}/text-{scheme}"))
    report(f"stream-{scheme}", stream_twice, on(scheme, f"{DATA}/stream-{scheme}"))
