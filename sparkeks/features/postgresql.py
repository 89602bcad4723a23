"""PostgreSQL's JDBC driver."""

from sparkeks.base.findings import Cause
from sparkeks.features.connector import Connector
from sparkeks.features.feature import Feature
from sparkeks.model.runtime import Jar

_NAME = "postgresql"
_JAR = Jar("org.postgresql", _NAME, "42.7.15", connector=_NAME)
CONNECTOR = Connector(name=_NAME, pattern=_NAME, jar=lambda runtime: _JAR)
# fmt: off
_CAUSES = (
    Cause("jdbc-driver", "the JDBC driver for this database is not on the class path, or Spark did not find it",
          "add the driver's jar with --packages or --jars, and set the `driver` option to its class; "
          "the stack's image has only PostgreSQL's driver, and an admin can add others with image.jars",
          ("SQLException: No suitable driver", "ClassNotFoundException*jdbc*Driver",
           "ClassNotFoundException: org.postgresql.Driver", "ClassNotFoundException*\tat *jdbc.DriverRegistry")),
    Cause("jdbc-password", "the database rejected the user name or password", "correct them in the job's secret",
          ("PSQLException: FATAL: password authentication failed", "SQLException: Access denied for user",
           "Login failed for user", "ORA-01017", "SQLException*Incorrect username or password")),
    Cause("jdbc-unreachable", "the pod cannot connect to the database",
          "check the host and port, and that the database's security group allows traffic from the cluster's node "
          "subnets",
          ("PSQLException: The connection attempt failed", "PSQLException: Connection to * refused",
           "Communications link failure", "The TCP/IP connection to the host*has failed",
           "The Network Adapter could not establish the connection")),
)
# fmt: on
FEATURE = Feature(
    name="JDBC", jars=lambda runtime: [_JAR], used_by=CONNECTOR.in_image, connector=CONNECTOR, causes=_CAUSES
)
