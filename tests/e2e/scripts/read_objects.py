"""Reads a ConfigMap and a Secret on the driver and an executor, and counts its runs on a claim."""

import os
from pathlib import Path

from pyspark.sql import SparkSession


def seen(_):
    root = "read-only" if os.statvfs("/").f_flag & os.ST_RDONLY else "writable"
    return f"{Path('/etc/rates/rate').read_text()} {os.environ['TOKEN']} {root}"


on_executor = SparkSession.builder.getOrCreate().sparkContext.parallelize([0], 1).map(seen).first()
with Path("/notes/runs").open("a") as runs:
    runs.write("x")
print(f"RESULT {seen(0)}|{on_executor}|run {Path('/notes/runs').stat().st_size}")
