"""Spark's Avro data source, which its releases leave out."""

from sparkeks.features.connector import Connector, sparks_own
from sparkeks.features.feature import Feature
from sparkeks.model.runtime import Jar, Runtime

_NAME = "avro"
# Not every Maven mirror has this module in Spark's own patch release.
_VERSIONS = {"4.1": "4.1.1", "4.0": "4.0.2", "3.5": "3.5.7"}


def _jar(runtime: Runtime) -> Jar:
    return Jar("org.apache.spark", f"spark-avro_{runtime.scala}", _VERSIONS[runtime.line], connector=_NAME)


CONNECTOR = Connector(name=_NAME, pattern=r"spark-avro_.*", jar=_jar, built_for=sparks_own)
FEATURE = Feature(name="Avro", jars=lambda runtime: [_jar(runtime)], used_by=CONNECTOR.in_image, connector=CONNECTOR)
