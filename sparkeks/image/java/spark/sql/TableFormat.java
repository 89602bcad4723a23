package sparkeks.sql;

import java.util.Locale;
import java.util.Set;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedIdentifier;
import org.apache.spark.sql.catalyst.catalog.CatalogTable;
import org.apache.spark.sql.catalyst.catalog.HiveTableRelation;
import org.apache.spark.sql.catalyst.plans.logical.DeleteFromTable;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.MergeIntoTable;
import org.apache.spark.sql.catalyst.plans.logical.OverwriteByExpression;
import org.apache.spark.sql.catalyst.plans.logical.ReplaceTable;
import org.apache.spark.sql.catalyst.plans.logical.ReplaceTableAsSelect;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.plans.logical.TableSpecBase;
import org.apache.spark.sql.catalyst.plans.logical.UpdateTable;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import scala.collection.immutable.Map;

/** Refuses, with the fix, a statement that was written for a table of another format. */
final class TableFormat {
  private static final Set<String> FILE_FORMATS = Set.of("parquet", "orc", "avro");

  private static final String STORED_AS = "hive.stored-as";

  private static final String FIX =
      "`USING iceberg` or `USING delta`, or name that format in the DataFrame writer";

  private TableFormat() {}

  /** Takes a plan that Spark has not yet analyzed, since the analysis would fail. */
  static void checkReplace(SparkSession session, LogicalPlan plan) {
    if (plan instanceof ReplaceTable replace) {
      checkReplace(session, replace.name(), replace.tableSpec());
    } else if (plan instanceof ReplaceTableAsSelect replace) {
      checkReplace(session, replace.name(), replace.tableSpec());
    }
  }

  private static void checkReplace(SparkSession session, LogicalPlan target, TableSpecBase table) {
    String format =
        table.provider().getOrElse(() -> session.conf().get("spark.sql.sources.default"));
    if (target instanceof UnresolvedIdentifier identifier
        && FILE_FORMATS.contains(format.toLowerCase(Locale.ROOT))) {
      Name name = Name.of(identifier.nameParts());
      if (name.namespace().isInSessionCatalog(session)) {
        refuse(name.toString(), "REPLACE TABLE in the format " + format + ". Add " + FIX);
      }
    }
  }

  static void checkRowChanges(LogicalPlan plan) {
    if (plan instanceof MergeIntoTable merge) {
      checkTarget(merge.targetTable(), "MERGE INTO");
    } else if (plan instanceof UpdateTable update) {
      checkTarget(update.table(), "UPDATE");
    } else if (plan instanceof DeleteFromTable delete) {
      checkTarget(delete.table(), "DELETE");
    } else if (plan instanceof OverwriteByExpression write
        && write.table() instanceof DataSourceV2Relation target) {
      checkOverwrite(target.table(), write.deleteExpr().references().size());
    }
  }

  /**
   * Earlier releases made Iceberg tables of Hive's DDL. Their jobs expect an overwrite to keep
   * other partitions.
   */
  private static void checkOverwrite(Table table, int staticPartitions) {
    if (staticPartitions < table.partitioning().length
        && table.properties().containsKey(STORED_AS)) {
      throw new IllegalArgumentException(
          "sparkeks: "
              + table.name()
              + " was created with STORED AS, but is an Iceberg table, so this would also delete"
              + " the partitions that it does not write. Set"
              + " spark.sql.sources.partitionOverwriteMode=dynamic to keep them. To delete them,"
              + " first unset the table property "
              + STORED_AS
              + ".");
    }
  }

  private static void checkTarget(LogicalPlan target, String operation) {
    CatalogTable table = null;
    if (target instanceof SubqueryAlias alias) {
      checkTarget(alias.child(), operation);
    } else if (target instanceof HiveTableRelation relation) {
      table = relation.tableMeta();
    } else if (target instanceof LogicalRelation relation && relation.catalogTable().isDefined()) {
      table = relation.catalogTable().get();
    }
    if (table != null
        && table
            .provider()
            .exists(
                name ->
                    name.equals("hive") || FILE_FORMATS.contains(name.toLowerCase(Locale.ROOT)))) {
      refuse(
          table.identifier().quotedString(),
          operation
              + ", because it is neither an Iceberg nor a Delta table. Create it anew with "
              + FIX);
    }
  }

  private static void refuse(String table, String advice) {
    Map<String, String> parameters = new Map.Map2<>("tableName", table, "operation", advice);
    ExceptionUtils.<RuntimeException>rethrow(
        new AnalysisException("UNSUPPORTED_FEATURE.TABLE_OPERATION", parameters));
  }
}
