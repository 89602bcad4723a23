package sparkeks.sql;

import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.OverwriteByExpression;
import org.apache.spark.sql.catalyst.plans.logical.ReplaceTableAsSelect;
import org.apache.spark.sql.execution.datasources.InsertIntoHadoopFsRelationCommand;
import org.apache.spark.sql.execution.datasources.SaveIntoDataSourceCommand;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import scala.collection.immutable.Map;

/** Refuses Delta's option replaceWhere for other formats. They ignore it, and replace every row. */
final class ReplaceWhere {
  static final String OPTION = "replaceWhere";

  private ReplaceWhere() {}

  static void check(LogicalPlan plan) {
    if (plan instanceof InsertIntoHadoopFsRelationCommand write
        && write.mode() == SaveMode.Overwrite
        && isIn(write.options())) {
      requireDelta(write.fileFormat().getClass().getName(), write.outputPath().toString());
    } else if (plan instanceof SaveIntoDataSourceCommand write
        && write.mode() == SaveMode.Overwrite
        && isIn(write.options())) {
      requireDelta(write.dataSource().getClass().getName(), "the destination");
    } else if (plan instanceof OverwriteByExpression write
        && isIn(write.writeOptions())
        && write.table() instanceof DataSourceV2Relation target) {
      requireDelta(target.table().getClass().getName(), target.name());
    } else if (plan instanceof ReplaceTableAsSelect write
        && isIn(write.writeOptions())
        && write.tableSpec().provider().isDefined()) {
      requireDelta(write.tableSpec().provider().get(), write.tableName().toString());
    }
  }

  /** Takes the name of a format or of its class. */
  static void requireDelta(String format, String target) {
    if (!format.equalsIgnoreCase("delta") && !format.contains(".delta.")) {
      throw new IllegalArgumentException(
          "sparkeks: only Delta Lake has the option replaceWhere, so this write would replace all"
              + " of "
              + target
              + ". Use format(\"delta\"), or set spark.sql.sources.default=delta as on Databricks."
              + " For another format, overwrite single partitions with"
              + " spark.sql.sources.partitionOverwriteMode=dynamic.");
    }
  }

  private static boolean isIn(Map<String, String> options) {
    return options.keys().exists(OPTION::equalsIgnoreCase);
  }
}
