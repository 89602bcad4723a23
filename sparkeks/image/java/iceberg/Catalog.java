package sparkeks.iceberg;

import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.iceberg.spark.SparkCatalog;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.analysis.TableAlreadyExistsException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.StagingTableCatalog;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;

/**
 * The catalog {@code sparkeks}: Iceberg's own, made fit for a job that chooses it as the default
 * one.
 *
 * <p>Spark looks up {@code parquet.`s3a://...`} in the default catalog before it takes that for a
 * path, and Glue would answer with an error. Delta resolves {@code delta.`s3a://...`} in Spark's
 * session catalog, which is then not asked. And Iceberg would answer {@code USING parquet LOCATION
 * ...} with an empty table on top of the files that are there.
 */
public class Catalog extends SparkCatalog {
  private static final Pattern PATH = Pattern.compile("[/.:*]");
  // Iceberg takes these for the format of its data files.
  private static final Set<String> FILE_FORMATS = Set.of("parquet", "orc", "avro");

  @Override
  public Table loadTable(Identifier table) throws NoSuchTableException {
    return isPath(table) ? forPath(table).loadTable(table) : super.loadTable(table);
  }

  @Override
  public Table loadTable(Identifier table, String version) throws NoSuchTableException {
    return isPath(table)
        ? forPath(table).loadTable(table, version)
        : super.loadTable(table, version);
  }

  @Override
  public Table loadTable(Identifier table, long timestamp) throws NoSuchTableException {
    return isPath(table)
        ? forPath(table).loadTable(table, timestamp)
        : super.loadTable(table, timestamp);
  }

  @Override
  public boolean tableExists(Identifier table) {
    return isPath(table) ? isDelta(table) && delta().tableExists(table) : super.tableExists(table);
  }

  @Override
  public Table alterTable(Identifier table, TableChange... changes) throws NoSuchTableException {
    return isPath(table)
        ? forPath(table).alterTable(table, changes)
        : super.alterTable(table, changes);
  }

  @Override
  public boolean dropTable(Identifier table) {
    return isPath(table) ? isDelta(table) && delta().dropTable(table) : super.dropTable(table);
  }

  @Override
  public void invalidateTable(Identifier table) {
    if (!isPath(table)) {
      super.invalidateTable(table);
    }
  }

  @Override
  public Table createTable(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws TableAlreadyExistsException {
    return isDelta(table)
        ? unchecked(() -> delta().createTable(table, schema, by, properties))
        : super.createTable(table, schema, by, ofIceberg(table, properties));
  }

  @Override
  public StagedTable stageCreate(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws TableAlreadyExistsException {
    return isDelta(table)
        ? unchecked(() -> delta().stageCreate(table, schema, by, properties))
        : super.stageCreate(table, schema, by, ofIceberg(table, properties));
  }

  @Override
  public StagedTable stageReplace(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws NoSuchTableException {
    return isDelta(table)
        ? unchecked(() -> delta().stageReplace(table, schema, by, properties))
        : super.stageReplace(table, schema, by, ofIceberg(table, properties));
  }

  @Override
  public StagedTable stageCreateOrReplace(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties) {
    return isDelta(table)
        ? unchecked(() -> delta().stageCreateOrReplace(table, schema, by, properties))
        : super.stageCreateOrReplace(table, schema, by, ofIceberg(table, properties));
  }

  /**
   * Spark 4.1 looks up the default collation of a new table's database. Glue would refuse to
   * describe this one.
   */
  @Override
  public Map<String, String> loadNamespaceMetadata(String[] namespace)
      throws NoSuchNamespaceException {
    boolean ofPaths = namespace.length == 1 && namespace[0].equalsIgnoreCase("delta");
    return ofPaths ? Map.of() : super.loadNamespaceMetadata(namespace);
  }

  private Map<String, String> ofIceberg(Identifier table, Map<String, String> properties) {
    // A Hive table's statements mean something else for an Iceberg table, such as to overwrite all
    // partitions.
    boolean isHive =
        properties.keySet().stream()
            .anyMatch(key -> key.startsWith("hive.") || key.equals(TableCatalog.PROP_EXTERNAL));
    String format =
        properties
            .getOrDefault(TableCatalog.PROP_PROVIDER, isHive ? "hive" : "iceberg")
            .toLowerCase(Locale.ROOT);
    boolean located = properties.containsKey(TableCatalog.PROP_LOCATION);
    if (format.equals("iceberg") || (FILE_FORMATS.contains(format) && !located)) {
      return properties;
    }
    throw new IllegalArgumentException(
        "sparkeks: the catalog "
            + name()
            + " holds Iceberg tables, and "
            + table.name()
            + " would be a "
            + format
            + " table"
            + (located ? " with a location of its own" : "")
            + ". Leave the catalog out of its name, "
            + "and submit the job again without spark.sql.defaultCatalog.");
  }

  private static boolean isPath(Identifier table) {
    return table.namespace().length == 1 && PATH.matcher(table.name()).find();
  }

  private static boolean isDelta(Identifier table) {
    return isPath(table)
        && table.namespace()[0].equalsIgnoreCase("delta")
        && session() instanceof StagingTableCatalog;
  }

  /** Spark goes on to read the files where no catalog has the table. */
  private static StagingTableCatalog forPath(Identifier table) throws NoSuchTableException {
    if (!isDelta(table)) {
      throw new NoSuchTableException(table);
    }
    return delta();
  }

  private static StagingTableCatalog delta() {
    return (StagingTableCatalog) session();
  }

  private static Object session() {
    return SparkSession.active().sessionState().catalogManager().catalog("spark_catalog");
  }

  private interface Call<T> {
    T call() throws NoSuchTableException, NoSuchNamespaceException, TableAlreadyExistsException;
  }

  /**
   * Iceberg's methods declare fewer exceptions than Spark's. Their callers are Scala, which does
   * not check.
   */
  @SuppressWarnings("unchecked")
  private static <T, E extends Exception> T unchecked(Call<T> call) throws E {
    try {
      return call.call();
    } catch (Exception error) {
      throw (E) error;
    }
  }
}
