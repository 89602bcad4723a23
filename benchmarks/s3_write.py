"""Our S3 settings against stock Spark on a partitioned write, in requests and time. Needs Linux.

S3 is moto, in this process and on the loopback address. The requests are real; the times have no network in them.

    python -m benchmarks.s3_write
"""

import argparse
import logging
import statistics
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
import pyspark
from moto.server import create_backend_app
from pyspark.sql import SparkSession
from werkzeug.serving import make_server

from benchmarks.sides import Timed, in_turn, sides
from sparkeks import features
from sparkeks.features import s3a
from sparkeks.image import context, maven
from sparkeks.model.runtime import LATEST_RUNTIME

BUCKET = "benchmark"
TASKS, DAYS, ROWS = 4, 10, 200_000


@contextmanager
def counting_s3(requests: list[str]) -> Iterator[str]:
    s3 = create_backend_app("s3")

    def app(environ: dict[str, Any], start_response: Any) -> Any:
        listing = "list-type" in environ["QUERY_STRING"] or environ["QUERY_STRING"].startswith("uploads&")
        copying = "HTTP_X_AMZ_COPY_SOURCE" in environ
        requests.append("LIST" if listing else "COPY" if copying else environ["REQUEST_METHOD"])
        return s3(environ, start_response)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def write(spark: SparkSession, path: str) -> None:
    rows = spark.range(0, ROWS, numPartitions=TASKS).selectExpr("id", f"id % {DAYS} AS day", "md5(string(id)) AS text")
    rows.write.partitionBy("day").parquet(path)


def read_back(spark: SparkSession, path: str) -> tuple[int, ...]:
    return tuple(spark.read.parquet(path).selectExpr("count(*)", "sum(id)", "count(DISTINCT day)").collect()[0])


def measure(settings: dict[str, dict[str, str]], jars: Path, passes: int) -> None:
    """The first side is the baseline."""
    requests: list[str] = []
    counts: dict[str, Counter[str]] = {}
    timings: dict[str, list[Timed]] = {name: [] for name in settings}
    with counting_s3(requests) as endpoint:
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys).create_bucket(Bucket=BUCKET)
        emulated = {
            "endpoint": endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": "testing",
            "secret.key": "testing",
        }
        common = {f"spark.hadoop.fs.s3a.{key}": value for key, value in emulated.items()}
        common["spark.driver.extraClassPath"] = f"{jars}/*"
        with sides({name: common | conf for name, conf in settings.items()}) as found:
            for turn in range(passes + 1):
                for name, side in in_turn(found, turn):
                    requests.clear()
                    timings[name].append(side.run(write, f"s3a://{BUCKET}/teams/a/data/{name}-{turn}"))
                    counts[name] = Counter(requests)
            for name, side in found.items():
                written = side.run(read_back, f"s3a://{BUCKET}/teams/a/data/{name}-{passes}").value
                if written != (ROWS, ROWS * (ROWS - 1) // 2, DAYS):
                    sys.exit(f"{name} wrote the wrong rows: {written}")

    print(f"{TASKS} tasks write {TASKS * DAYS} files in {DAYS} partitions; the median of {passes}, after a warm-up")
    figures = {}
    for name, timed in timings.items():
        wall, cpu = statistics.median(t.wall_s for t in timed[1:]), statistics.median(t.cpu_s for t in timed[1:])
        figures[name] = (counts[name].total(), wall, cpu)
        kinds = ", ".join(f"{count} {kind}" for kind, count in counts[name].most_common())
        print(f"{name}: {wall:.1f} s, {cpu:.1f} CPU s, {counts[name].total()} requests ({kinds})")
    baseline, *others = settings
    for other in others:
        ratios = [ours / theirs for ours, theirs in zip(figures[other], figures[baseline], strict=True)]
        print(
            "{} over {}: {:.2f} of the requests, {:.2f} of the time, {:.2f} of the CPU".format(other, baseline, *ratios)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        maven.fetch(features.jars(LATEST_RUNTIME, "cpu"), Path(scratch))
        context.compile_classes(Path(pyspark.__file__).with_name("jars"), Path(scratch), Path(scratch))
        measure({"stock": {}, "ours": s3a.settings.FILE_SYSTEM | s3a.settings.COMMITTER}, Path(scratch), args.passes)


if __name__ == "__main__":
    main()
