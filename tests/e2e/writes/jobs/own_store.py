"""Copies rows from the stack's bucket to a store of the job's own, which its settings or its code name."""

from cases import DATA, SCHEMES, on, report
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

IN_CODE = {
    "endpoint": "http://127.0.0.1:5001",
    "path.style.access": "true",
    "access.key": "THEIRS",
    "secret.key": "secret",
    "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
}
SparkContext._ensure_initialized()
conf = SparkConf()
if not conf.contains("spark.hadoop.fs.s3a.endpoint"):
    conf.setAll([(f"spark.hadoop.fs.s3a.{key}", value) for key, value in IN_CODE.items()])
spark = SparkSession.builder.config(conf=conf).getOrCreate()
spark.sparkContext.setLogLevel("WARN")


def copy(scheme):
    ours, theirs = on(scheme, f"{DATA}/{scheme}"), f"{scheme}://theirs/{scheme}"
    spark.range(5, numPartitions=1).write.parquet(ours)
    spark.read.parquet(ours).write.parquet(theirs)
    return spark.read.parquet(theirs).groupBy().sum("id").head()[0]


for scheme in SCHEMES:
    report(scheme, copy, scheme)
