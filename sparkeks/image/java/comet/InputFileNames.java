package sparkeks.comet;

import org.apache.hadoop.util.VersionUtil;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockLength;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockStart;
import org.apache.spark.sql.catalyst.expressions.InputFileName;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;

/**
 * Keeps {@code input_file_name()}, on which Delta's DELETE and UPDATE rely, from being empty.
 *
 * <p>Before 1.2, Comet takes over the rows of Spark's Parquet reader even for such a query, and the
 * file's name is gone by then. Only a setting of the whole session can stop that.
 */
final class InputFileNames extends Rule<LogicalPlan> {
  private static final boolean IS_AFFECTED =
      VersionUtil.compareVersions(org.apache.comet.package$.MODULE$.COMET_VERSION(), "1.2.0") < 0;

  private final SparkSession session;

  InputFileNames(SparkSession session) {
    this.session = session;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (IS_AFFECTED && plan.exists(InputFileNames::asksForFile)) {
      session.conf().set("spark.comet.convert.parquet.enabled", "false");
    }
    return plan;
  }

  private static boolean asksForFile(LogicalPlan operator) {
    return operator.expressions().exists(root -> root.exists(InputFileNames::isAboutFile));
  }

  private static boolean isAboutFile(Expression expression) {
    return expression instanceof InputFileName
        || expression instanceof InputFileBlockStart
        || expression instanceof InputFileBlockLength;
  }
}
