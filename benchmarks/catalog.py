"""What Glue as the metastore costs. It takes real Spark from the sandbox's tools.

    python -m benchmarks.catalog [--rounds 4] [--spark 4.1]

It runs a job that uses no table with and without `catalog.glue`, and compares the CPU time of its JVM. The two run at
the same time, because a shared machine's speed drifts by more than the difference between them. It then counts the
partitions that Glue returns to a query on one day of a table that has 10,000.
"""

import argparse
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sparkeks.model.runtime import RUNTIMES
from tests.e2e.catalog import sides

PARTITIONS = 10_000


def cpu_s(line: str, glue: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run = sides.completed(line, Path(folder), "no_tables", glue=glue, java="")
        assert run.results["total"] == 499_500
        return float(run.results["cpu_s"])


def cpu_ratio(line: str, order: tuple[bool, bool]) -> float:
    with ThreadPoolExecutor(2) as pool:
        runs = {glue: pool.submit(cpu_s, line, glue) for glue in order}
    return runs[True].result() / runs[False].result()


def partitions_returned(line: str) -> tuple[int, int]:
    """Return the number of partitions that the query got, and the number of its calls."""
    with tempfile.TemporaryDirectory() as folder:
        run = sides.completed(line, Path(folder), "one_day", str(PARTITIONS))
        assert run.results["rows"] == 3
        calls = run.glue_calls[run.results["calls_before"] : run.results["calls_after"]]
        return sum(call["items"] for call in calls if "Partition" in call["action"]), len(calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--spark", choices=RUNTIMES, action="append")
    options = parser.parse_args()
    for line in options.spark or RUNTIMES:
        ratios = [cpu_ratio(line, (True, False) if turn % 2 else (False, True)) for turn in range(options.rounds)]
        print(f"Spark {line}: a job without tables takes {statistics.mean(ratios):.2f} of the CPU time", end=" ")
        print(f"(from {min(ratios):.2f} to {max(ratios):.2f})")
        returned, calls = partitions_returned(line)
        print(f"Spark {line}: a query on one day gets {returned} of {PARTITIONS:,} partitions, in {calls} Glue calls")


if __name__ == "__main__":
    main()
