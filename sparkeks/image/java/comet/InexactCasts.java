package sparkeks.comet;

import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Command;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;
import scala.PartialFunction;

/**
 * Leaves two casts to Spark. From bytes to a string, Comet replaces what is not valid UTF-8. From a
 * string to a timestamp, it trims other characters than Spark. Its own setting is for all casts.
 */
final class InexactCasts extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    // Comet runs no streaming query.
    return plan.isStreaming() ? plan : plan.transformUp(PartialFunction.fromFunction(this::mark));
  }

  private LogicalPlan mark(LogicalPlan operator) {
    // A command hands its condition to the table, which knows only Spark's own expressions.
    return operator instanceof Command
        ? operator
        : operator.transformExpressionsUp(PartialFunction.fromFunction(InexactCasts::onSpark));
  }

  private static Expression onSpark(Expression expression) {
    boolean isInexact =
        isFromBytesToString(expression)
            || isCast(expression, StringType.class, TimestampType.class)
            || isCast(expression, StringType.class, TimestampNTZType.class);
    return isInexact ? new OnSpark(expression) : expression;
  }

  static boolean isFromBytesToString(Expression expression) {
    return isCast(expression, BinaryType.class, StringType.class);
  }

  private static boolean isCast(
      Expression expression, Class<? extends DataType> from, Class<? extends DataType> to) {
    return expression instanceof Cast cast
        && cast.child().dataType().existsRecursively(from::isInstance)
        && cast.dataType().existsRecursively(to::isInstance);
  }
}
