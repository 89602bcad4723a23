"""Whether a job's Iceberg exists."""

from sparkeks.features.iceberg.settings import CONNECTOR
from sparkeks.model.runtime import spark_line_in_name, version_numbers
from sparkeks.spec.checks import check
from sparkeks.spec.images import runtime_of
from sparkeks.spec.view import JobView

# The first release with a runtime for each Spark. Source: iceberg.apache.org/multi-engine-support, 2026-12.
_FIRST_RELEASE = {"3.3": "0.14.0", "3.4": "1.3.0", "3.5": "1.4.0", "4.0": "1.10.0", "4.1": "1.11.0"}


@check
def release(job: JobView) -> None:
    line = runtime_of(job).line
    first = _FIRST_RELEASE.get(line, "0")
    for name, version in CONNECTOR.own_artifacts(job).items():
        if spark_line_in_name(name) == line and version_numbers(version.value) < version_numbers(first):
            message = f"there is no {name} {version.value}: Iceberg supports Spark {line} from {first}"
            job.error(version.keys, "jar-version", message, f"use {first} or later")
