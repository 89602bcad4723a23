package sparkeks.glue;

import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.spark.util.Utils;
import sparkeks.formats.JsonSerDe;

/**
 * Recognizes the tables of which Spark would return wrong rows, or an error that explains nothing.
 */
public final class Refusals {
  private static final String REGISTERED = "sparkeks.partitions.registered";
  private static final String BY_PATH = " Read its files by path instead.";

  public static final String ICEBERG =
      "is an Iceberg table, and this statement would treat it as a table of another format. Add"
          + " `USING iceberg`, or format(\"iceberg\") to a DataFrame writer. To change its format,"
          + " drop it first.";

  private Refusals() {}

  /** Returns a sentence about the table, without its subject. */
  static Optional<String> reason(Table table) {
    Map<String, String> parameters = table.getParameters();
    if (Formats.isIceberg(parameters)) {
      return Optional.of(ICEBERG);
    }
    if (Entries.isView(table)) {
      String text = table.getViewExpandedText();
      boolean foreign =
          Entries.isBlank(text)
              || text.startsWith("/* Presto View")
              || parameters.containsKey("presto_view");
      return foreign
          ? Optional.of(
              "is a view in the SQL dialect of Athena or Redshift. Create it again from Spark,"
                  + " under another name.")
          : Optional.empty();
    }
    if (isSet(table, "projection.enabled")
        && !table.getPartitionKeys().isEmpty()
        && !isSet(table, REGISTERED)) {
      return Optional.of(
          "uses Athena's partition projection, so Glue may not list its partitions."
              + BY_PATH
              + " If Glue does list them all, set the table property "
              + REGISTERED
              + " to true.");
    }
    return parameters.containsKey(Formats.PROVIDER)
        ? Optional.empty()
        : Optional.ofNullable(ofHiveTable(table));
  }

  private static String ofHiveTable(Table table) {
    Map<String, String> parameters = table.getParameters();
    StorageDescriptor storage = table.getSd();
    String serde = storage.getSerdeInfo().getSerializationLib();
    String input = storage.getInputFormat();
    if (input.toLowerCase(Locale.ROOT).contains("hoodie")
        || "hudi".equalsIgnoreCase(parameters.get(Formats.TABLE_TYPE))) {
      return "is a Hudi table, whose folder also holds old versions of its rows. Add Hudi's bundle"
          + " to the job, and read the table's path with format(\"hudi\").";
    }
    if (isSet(table, "transactional")) {
      return "is a Hive ACID table, whose changes Spark cannot apply. Copy it to another format"
          + " with Hive or Athena.";
    }
    if (isSet(table, "parquet.column.index.access")) {
      return "maps its Parquet columns by position, and Spark would map them by name." + BY_PATH;
    }
    if (input.endsWith("SymlinkTextInputFormat")
        && String.valueOf(serde).matches(".*(Parquet|Orc).*")) {
      return "lists its files in manifests, which Spark would take for the data. If it stands for a"
          + " Delta table, read that table.";
    }
    if (Formats.skips(table, "skip.footer.line.count")) {
      return "has footer lines, which Spark would return as rows." + BY_PATH;
    }
    if (parameters.containsKey("storage_handler")) {
      return null;
    }
    if (serde == null || storage.getLocation() == null) {
      return "has no SerDe or no location in Glue, so Spark cannot tell how to read it. If it"
          + " describes another database, use that database's connector.";
    }
    for (String name : new String[] {serde, input}) {
      if (!Utils.classIsLoadable(name)) {
        return "needs the class "
            + name
            + ". Add its jar to the job, or read the table's files by path.";
      }
    }
    if (serde.equals(JsonSerDe.class.getName())
        && !Formats.setting(table, "timestamp.formats").isEmpty()) {
      return "sets timestamp.formats, which needs the jar of its own JSON SerDe. Add that to the"
          + " job, or read the table's files by path.";
    }
    return null;
  }

  private static boolean isSet(Table table, String key) {
    return Boolean.parseBoolean(Formats.setting(table, key));
  }
}
