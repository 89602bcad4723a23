"""Serves Spark Connect from a driver until it has been idle for a while. Usage: session_server.py IDLE_SECONDS

It is uploaded as it stands: it may import only PySpark and the standard library, and must run on Python 3.9.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

PORT = 15002
TOKEN_VARIABLE = "SPARK_CONNECT_AUTHENTICATE_TOKEN"
READY = "The session is ready."
_POLL_S = 2
_ENDED = {"Finished", "Failed", "Canceled", "Closed"}


def wait_until_idle(activity: Callable[[], object], seconds: float) -> None:
    """Wait until `activity` has returned the same value for that long. It returns None while something runs."""
    last, since = activity(), time.monotonic()
    while time.monotonic() - since < seconds:
        time.sleep(_POLL_S)
        if (now := activity()) is None or now != last:
            last, since = now, time.monotonic()


def main() -> None:
    from pyspark.sql import SparkSession

    if not os.environ.get(TOKEN_VARIABLE):
        sys.exit(f"{TOKEN_VARIABLE} is empty, and the session would be open to anyone")
    spark = SparkSession.builder.getOrCreate()
    context: Any = spark.sparkContext
    # The service starts here, and not as a plugin, so that it takes no request before the context is ready.
    service = context._jvm.org.apache.spark.sql.connect.service.SparkConnectService
    service.start(context._jsc.sc())

    def activity() -> object:
        executions = service.listActiveExecutions()
        # One that has ended stays listed for minutes if its client left without releasing it.
        listed = executions.value() if executions.isRight() else None
        states = (
            [listed.apply(index).status().toString() for index in range(listed.size())] if listed is not None else []
        )
        if not _ENDED.issuperset(states) or context.statusTracker().getActiveJobsIds():
            return None
        # A stream runs jobs without any request.
        return states or executions.toString(), context._jsc.sc().dagScheduler().numTotalJobs()

    print(READY, flush=True)  # noqa: T201
    wait_until_idle(activity, seconds := int(sys.argv[1]))
    print(f"The session ends, after {seconds} seconds without a query.", flush=True)  # noqa: T201
    service.stop(*(context._jvm.scala.Option.empty() for _ in range(2)))
    spark.stop()


if __name__ == "__main__":
    main()
