"""Runs stock Spark and Spark with our settings side by side, each in a JVM of its own that takes turns at work."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from sparkeks.toolchain import java

CORES = min(os.cpu_count() or 1, 4)
HEAP_MIB = 4096
_COMMON = {
    "spark.master": f"local[{CORES}]",
    "spark.driver.memory": f"{HEAP_MIB}m",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}


@dataclass(frozen=True)
class Timed:
    wall_s: float
    cpu_s: float  # of the whole JVM, its compiler and collector included
    value: Any


class Side:
    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._pool = pool

    def run(self, work: Callable[..., Any], *args: Any) -> Timed:
        """Calls `work(spark, *args)` beside this side's JVM."""
        return self._pool.submit(_timed, work, *args).result()


@contextmanager
def sides(settings: Mapping[str, Mapping[str, str]]) -> Iterator[dict[str, Side]]:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": sys.executable}
    os.environ |= java.variables()
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        yield {
            name: Side(stack.enter_context(ProcessPoolExecutor(1, spawn, _start, (dict(conf),))))
            for name, conf in settings.items()
        }


def in_turn(found: Mapping[str, Side], turn: int) -> list[tuple[str, Side]]:
    """Another side goes first each time, so that none always inherits a warm cache or a busy compiler."""
    order = list(found.items())
    return order[turn % len(order) :] + order[: turn % len(order)]


def _start(conf: dict[str, str]) -> None:
    # A local driver is its own executor.
    if options := conf.get("spark.executor.defaultJavaOptions"):
        conf["spark.driver.defaultJavaOptions"] = options
    builder = SparkSession.builder
    for key, value in (_COMMON | conf).items():
        builder = builder.config(key, value)
    builder.getOrCreate()


def _timed(work: Callable[..., Any], *args: Any) -> Timed:
    spark = SparkSession.builder.getOrCreate()
    jvm: Any = spark._jvm
    pid = jvm.java.lang.management.ManagementFactory.getRuntimeMXBean().getPid()
    cpu, wall = _cpu_s(pid), time.perf_counter()
    value = work(spark, *args)
    return Timed(time.perf_counter() - wall, _cpu_s(pid) - cpu, value)


def _cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
