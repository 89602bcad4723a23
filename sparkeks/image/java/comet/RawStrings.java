package sparkeks.comet;

import java.util.Set;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.catalog.HiveTableRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.StringType;

/**
 * Keeps strings that may not be valid UTF-8 out of Comet's shuffle for Spark's rows, which replaces
 * such bytes with U+FFFD. Only a setting of the whole session can do that.
 */
final class RawStrings extends Rule<LogicalPlan> {
  /** The formats whose readers pass a file's bytes on without decoding them. */
  private static final Set<String> RAW_FORMATS = Set.of("text", "orc", "avro");

  private final SparkSession session;

  RawStrings(SparkSession session) {
    this.session = session;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (plan.exists(operator -> readsRawStrings(operator) || castsBytes(operator))) {
      session.conf().set("spark.comet.shuffle.mode", "native");
    }
    return plan;
  }

  private static boolean castsBytes(LogicalPlan operator) {
    return operator.expressions().exists(root -> root.exists(InexactCasts::isFromBytesToString));
  }

  private static boolean readsRawStrings(LogicalPlan operator) {
    boolean isRaw =
        operator instanceof HiveTableRelation
            || (operator instanceof LogicalRelation table
                && table.relation() instanceof HadoopFsRelation files
                && files.fileFormat() instanceof DataSourceRegister format
                && RAW_FORMATS.contains(format.shortName()));
    return isRaw && operator.schema().existsRecursively(type -> type instanceof StringType);
  }
}
