"""Commits to Delta tables whose names tell the emulator how to treat version 1."""

import boto3
from append_together import NAMES, counts, main
from cases import DATA, SCHEMES, on, report, together
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("WARN")


def append(name, folder):
    spark.range(1, numPartitions=1).selectExpr(f"'{name}' job").write.format("delta").mode("append").save(folder)


def read(folder):
    return counts(spark.read.format("delta").load(folder))


def raced(folder):
    """With a scheme each, the two writers share no lock and no cached log, as if they were in two drivers."""
    append("created", folder)
    together(*(lambda scheme=scheme: append(scheme, on(scheme, folder)) for scheme in SCHEMES))
    return read(folder)


def disturbed(folder):
    append("created", folder)
    append("appended", folder)
    return read(folder)


def encryption():
    append("created", "s3a://sealed/table")
    s3 = boto3.client("s3", endpoint_url="https://127.0.0.1:5443")
    head = s3.head_object(Bucket="sealed", Key=f"table/_delta_log/{0:020}.json")
    return [head.get("ServerSideEncryption"), head.get("SSEKMSKeyId")]


def as_two_jobs(folder):
    return together(
        *(lambda n=name, s=scheme: main(spark, on(s, folder), n) for name, scheme in zip(NAMES, SCHEMES, strict=True))
    )


report("raced", raced, f"{DATA}/raced")
for name in ("busy", "unanswered"):
    report(name, disturbed, f"{DATA}/{name}")
report("encryption", encryption)
if not spark.conf.get("spark.jars", ""):
    report("two-jobs", as_two_jobs, f"{DATA}/two-jobs")
