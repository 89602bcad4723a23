"""Two jobs append to one folder and to one Delta table at once. Usage: append_together.py FOLDER first|second

Submit it once with each name, on the same new FOLDER. The jobs wait for each other, so both must fit in the cluster.
Each prints how many rows of each job it then reads: 400 in the folder, and 30 in the table.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import boto3
from pyspark.sql import SparkSession

NAMES = ("first", "second")
DELTA_ROUNDS = 3
PATIENCE_S = 900


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.1)


class Signals:
    """Empty objects in S3, which drivers and tasks of both jobs can see."""

    def __init__(self, folder):
        address = urlsplit(folder)
        self.bucket, self.prefix = address.netloc, address.path.strip("/")

    def send(self, name):
        boto3.Session().client("s3").put_object(Bucket=self.bucket, Key=f"{self.prefix}/{name}")

    def wait(self, name):
        s3, key = boto3.Session().client("s3"), f"{self.prefix}/{name}"
        wait_until(lambda: s3.list_objects_v2(Bucket=self.bucket, Prefix=key)["KeyCount"], name)


def rows(spark, name, count, tasks=1, before_last_task=lambda: None):
    def make(task):
        if task == tasks - 1:
            before_last_task()
        return [(number, name, number % 2) for number in range(count // tasks)]

    return spark.sparkContext.parallelize(range(tasks), tasks).flatMap(make).toDF("id long, job string, day int")


def write_around(spark, signals, write):
    """Writes half of the first job's rows, and the rest once the second job has committed a whole write."""

    def run():
        spark.sparkContext.setJobGroup(signals.prefix, "the first job's write")
        write(rows(spark, "first", 400, 2, lambda: signals.wait("second-done")))

    def one_task_has_committed():
        tracker = spark.sparkContext.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(signals.prefix)))
        stages = filter(None, (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds))
        return any(stage.numCompletedTasks for stage in stages)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(run)
        wait_until(lambda: writing.done() or one_task_has_committed(), "the first task")
        signals.send("first-started")
        writing.result()


def write_between(spark, signals, write):
    signals.wait("first-started")
    try:
        write(rows(spark, "second", 400))
    finally:
        signals.send("second-done")


def meet(signals, step, name):
    signals.send(f"{step}-{name}")
    for other in NAMES:
        signals.wait(f"{step}-{other}")


def counts(frame):
    return dict(sorted(frame.groupBy("job").count().collect()))


def main(spark, folder, name):
    signals, files, table = Signals(f"{folder}/signals"), f"{folder}/files", f"{folder}/delta"
    if name == "first":
        rows(spark, name, 0).write.format("delta").save(table)
        write_around(spark, signals, lambda frame: frame.write.mode("append").parquet(files))
    else:
        write_between(spark, signals, lambda frame: frame.write.mode("append").parquet(files))
    for step in range(DELTA_ROUNDS):
        # The tasks meet, so both jobs have read the same version of the table, and both try to commit the next one.
        frame = rows(spark, name, 10, before_last_task=lambda step=step: meet(signals, f"round{step}", name))
        frame.write.format("delta").mode("append").save(table)
    meet(signals, "finished", name)
    return {"files": counts(spark.read.parquet(files)), "delta": counts(spark.read.format("delta").load(table))}


if __name__ == "__main__":
    session = SparkSession.builder.config("spark.databricks.delta.snapshotPartitions", 1).getOrCreate()
    print("RESULT", json.dumps(main(session, *sys.argv[1:])))
