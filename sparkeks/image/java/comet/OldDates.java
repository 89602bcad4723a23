package sparkeks.comet;

import org.apache.comet.CometSparkSessionExtensions;
import org.apache.comet.rules.CometScanContrib;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.FileSourceScanExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.TimestampType;
import scala.Option;

/**
 * Leaves a scan of dates or timestamps to Spark's reader. Comet's ignores that a file was written
 * in the Julian calendar of Spark 2 and Hive, and shifts its old values by days. Only each file's
 * footer tells which calendar it has, and the driver cannot read them all.
 */
public class OldDates implements CometScanContrib {
  private static final String OPT_OUT = "spark.sparkeks.comet.nativeDates";

  @Override
  public Option<SparkPlan> tryTransformV1(
      SparkPlan plan, SparkSession session, FileSourceScanExec scan, HadoopFsRelation relation) {
    boolean hasDates =
        scan.requiredSchema()
            .existsRecursively(type -> type instanceof DateType || type instanceof TimestampType);
    if (!hasDates || Boolean.parseBoolean(session.conf().get(OPT_OUT, "false").trim())) {
      return Option.empty();
    }
    String reason = "Spark reads dates and timestamps, unless " + OPT_OUT + " is true";
    return Option.apply(CometSparkSessionExtensions.<SparkPlan>withFallbackReason(scan, reason));
  }
}
