"""Our settings, or Comet too, against stock Spark, on queries derived from TPC-DS. Needs Linux.

python -m benchmarks.queries [--scale 1] [--passes 1] [--engine comet] [--queries all]
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pyspark.sql import SparkSession

from benchmarks.sides import CORES, HEAP_MIB, Timed, in_turn, sides
from examples.code import tpcds_generate, tpcds_queries
from sparkeks.features.comet import settings as comet
from sparkeks.image import context, maven
from sparkeks.jobs.complete import defaults
from sparkeks.model.image import CONNECTORS_FOLDER
from sparkeks.model.runtime import LATEST_RUNTIME
from sparkeks.run.local import local_libraries, local_spark

# Every tenth, so that none was picked for how it responds.
QUERIES = ",".join(f"q{number}" for number in range(5, 100, 10))


def run_query(spark: SparkSession, text: str) -> str:
    return tpcds_queries.checksum(tpcds_queries.execute(spark, text))


def on_comet() -> dict[str, str]:
    """As completion sets it up, with the heap, off-heap memory and further overhead in the other side's heap."""
    libraries = local_libraries.installed(LATEST_RUNTIME, local_spark.spark_home() / "jars", print)
    conf = {
        "spark.plugins": comet.PLUGIN,
        "spark.driver.memory": f"{(HEAP_MIB - comet.NATIVE_MIB) // 2}m",
        "spark.driver.extraClassPath": str(libraries / CONNECTORS_FOLDER / comet.NAME / "*"),
    }
    comet.complete_local(conf, None)
    return conf


def measure(settings: dict[str, dict[str, str]], data: str, texts: dict[str, str], passes: int) -> None:
    """The first side is the baseline."""
    timings: dict[str, dict[str, list[Timed]]] = {name: defaultdict(list) for name in settings}
    with sides({name: conf | {"spark.sql.ansi.enabled": "false"} for name, conf in settings.items()}) as found:
        for side in found.values():
            side.run(tpcds_queries.register_tables, data)
            side.run(
                run_query,
                "SELECT i_class, sum(ss_net_paid) FROM store_sales JOIN item ON ss_item_sk = i_item_sk GROUP BY 1",
            )
        for turn, (query, text) in enumerate([*texts.items()] * passes):
            for name, side in in_turn(found, turn):
                timings[name][query].append(side.run(run_query, text))
            last = {name: timings[name][query][-1] for name in settings}
            cells = (f"{name} {t.wall_s:6.1f} s, {t.cpu_s:6.1f} CPU s" for name, t in last.items())
            print(f"{query:5}", *cells, sep="   ", flush=True)
            if len({timed.value for timed in last.values()}) > 1:
                sys.exit(f"the results of {query} differ")

    baseline, *others = settings
    for other in others:
        for label, field in (("wall", "wall_s"), ("CPU", "cpu_s")):
            theirs, ours = (
                [statistics.median(getattr(t, field) for t in timed) for timed in timings[name].values()]
                for name in (baseline, other)
            )
            mean = statistics.geometric_mean(a / b for a, b in zip(theirs, ours, strict=True))
            print(
                f"{label}: {baseline} {sum(theirs):.1f} s, {other} {sum(ours):.1f} s: "
                f"{sum(theirs) / sum(ours):.2f} times as fast in all, {mean:.2f} by geometric mean"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--queries", default=QUERIES)
    parser.add_argument("--engine", choices=["spark", "comet"], default="spark")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        maven.fetch([context.tpcds_queries(LATEST_RUNTIME)], Path(scratch))
        for file in tpcds_generate.tpcgen(f"{scratch}/data", args.scale):
            file.rename(file.with_suffix(""))
        texts = {file.stem: file.read_text() for file in Path(scratch, "tpcds").glob("*.sql")}
        print(f"Scale {args.scale:g} on {CORES} cores. {tpcds_queries.NOTICE}")
        settings = {"stock": {}, "ours": defaults.SPEED | defaults.COLLECTOR}
        settings["ours"] |= on_comet() if args.engine == "comet" else {}
        wanted = ",".join(f"q{number}" for number in range(1, 100)) if args.queries == "all" else args.queries
        measure(settings, f"{scratch}/data", tpcds_queries.choose(texts, wanted), args.passes)


if __name__ == "__main__":
    main()
