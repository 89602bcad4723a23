package sparkeks.sql;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.Function1;
import scala.runtime.BoxedUnit;

/**
 * What sparkeks adds to a Spark session. It must come after the extensions of Delta and Iceberg.
 */
public class Extensions implements Function1<SparkSessionExtensions, BoxedUnit> {
  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectParser(Parser::around);
    extensions.injectCheckRule(
        session -> {
          SessionCatalog.choose(session);
          return plan -> {
            ReplaceWhere.check(plan);
            TableFormat.checkRowChanges(plan);
            return BoxedUnit.UNIT;
          };
        });
    Function1<SparkSession, Rule<LogicalPlan>> early =
        session ->
            new Rule<>() {
              @Override
              public LogicalPlan apply(LogicalPlan plan) {
                TableFormat.checkReplace(session, plan);
                return plan;
              }
            };
    try {
      SparkSessionExtensions.class
          .getMethod("injectHintResolutionRule", Function1.class)
          .invoke(extensions, early);
    } catch (ReflectiveOperationException beforeSpark4) {
      // The parser still checks SQL statements.
    }
    return BoxedUnit.UNIT;
  }
}
