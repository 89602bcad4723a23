package sparkeks.sql;

import java.lang.reflect.Method;
import java.util.List;
import java.util.Optional;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.spark.sql.DataFrameWriter;
import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.catalog.CatalogTable;
import scala.Option;
import scala.collection.immutable.Map;
import sparkeks.glue.Refusals;

/**
 * A call of {@code saveAsTable} or {@code insertInto}, seen when it parses the table's name.
 *
 * <p>No rule of an extension can check these calls. Before Spark 4.1, saveAsTable drops the old
 * table before it makes a plan, and insertInto leaves the writer's options out of its plan. So this
 * finds the writer on the stack, through an interface of java.lang, which spark-submit opens.
 */
record WriterCall(DataFrameWriter<?> writer, boolean inserts) {
  // The frames of this class, the parser and its proxy lie above the writer's.
  private static final int FRAMES = 8;

  static Optional<WriterCall> current() {
    if (StackWalker.getInstance()
        .walk(frames -> frames.limit(FRAMES).noneMatch(WriterCall::isWriters))) {
      return Optional.empty();
    }
    try {
      Class<?> live = Class.forName("java.lang.LiveStackFrame");
      StackWalker walker = (StackWalker) opened(live.getMethod("getStackWalker")).invoke(null);
      StackWalker.StackFrame frame =
          walker.walk(frames -> frames.filter(WriterCall::isWriters).findFirst()).orElseThrow();
      Object[] locals = (Object[]) opened(live.getMethod("getLocals")).invoke(frame);
      return Optional.of(
          new WriterCall(
              (DataFrameWriter<?>) locals[0], frame.getMethodName().startsWith("insertInto")));
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(
          "sparkeks: cannot check the options of this write on this version of Java.", error);
    }
  }

  void check(SparkSession session, Name table) {
    String source = field("source");
    // Spark 4 renamed the field.
    SaveMode mode =
        field(FieldUtils.getField(writer.getClass(), "curmode", true) == null ? "mode" : "curmode");
    Map<String, String> options = field("extraOptions");
    if (mode == SaveMode.Overwrite && options.contains(ReplaceWhere.OPTION)) {
      String format = inserts ? formatOf(session, table) : source;
      // The plan for a table of another catalog has the options, and is checked later.
      if (!format.isEmpty()) {
        ReplaceWhere.requireDelta(format, table.toString());
      }
    }
    boolean changes = mode == SaveMode.Append || mode == SaveMode.Overwrite;
    if (!inserts
        && changes
        && !source.equalsIgnoreCase("iceberg")
        && formatOf(session, table).equals("iceberg")) {
      throw new IllegalArgumentException("sparkeks: " + table + " " + Refusals.ICEBERG);
    }
  }

  /** Returns an empty text where the table is unknown, or in another catalog. */
  private static String formatOf(SparkSession session, Name name) {
    List<String> parts = name.parts();
    if (!name.namespace().isInSessionCatalog(session)) {
      return "";
    }
    Option<String> database = Option.apply(parts.size() > 1 ? parts.get(parts.size() - 2) : null);
    TableIdentifier identifier = new TableIdentifier(parts.get(parts.size() - 1), database);
    if (identifier.table().contains("/")) {
      return database.getOrElse(() -> "");
    }
    var catalog = session.sessionState().catalog();
    if (!catalog.tableExists(identifier)) {
      return "";
    }
    CatalogTable table = catalog.getTempViewOrPermanentTableMetadata(identifier);
    boolean isIceberg = table.properties().get("table_type").exists("iceberg"::equalsIgnoreCase);
    return isIceberg ? "iceberg" : table.provider().getOrElse(() -> "");
  }

  private static boolean isWriters(StackWalker.StackFrame frame) {
    return frame
        .getClassName()
        .matches("org\\.apache\\.spark\\.sql\\.(classic\\.)?DataFrameWriter");
  }

  private static Method opened(Method method) {
    method.setAccessible(true);
    return method;
  }

  @SuppressWarnings("unchecked")
  private <T> T field(String name) {
    try {
      return (T) FieldUtils.readField(writer, name, true);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }
}
