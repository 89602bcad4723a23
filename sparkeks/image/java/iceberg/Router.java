package sparkeks.iceberg;

import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.spark.SparkSessionCatalog;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.analysis.NonEmptyNamespaceException;
import org.apache.spark.sql.catalyst.analysis.TableAlreadyExistsException;
import org.apache.spark.sql.connector.catalog.CatalogExtension;
import org.apache.spark.sql.connector.catalog.CatalogPlugin;
import org.apache.spark.sql.connector.catalog.FunctionCatalog;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.StagingTableCatalog;
import org.apache.spark.sql.connector.catalog.SupportsNamespaces;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableCatalogCapability;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.catalog.ViewCatalog;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.apache.spark.util.Utils;

/**
 * Spark's own catalog. It gives Iceberg's tables to Iceberg, and all others to Delta's catalog,
 * which passes on to Spark's whatever is not Delta's.
 *
 * <p>Iceberg's statements and procedures work only in a subclass of its own session catalog.
 */
@SuppressWarnings("deprecation")
public class Router<T extends TableCatalog & FunctionCatalog & SupportsNamespaces & ViewCatalog>
    extends SparkSessionCatalog<T> {
  // A job may bring its own Delta, in a class loader that this class cannot link to.
  private static final String DELTA_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog";

  private IcebergTables iceberg;
  private StagingTableCatalog others;
  private CatalogPlugin sparks;

  /**
   * Returns no catalog, because making Iceberg's takes time that a job without its tables should
   * not pay.
   */
  @Override
  protected TableCatalog buildSparkCatalog(String name, CaseInsensitiveStringMap options) {
    iceberg = new IcebergTables(SparkSession.active(), name, options);
    return null;
  }

  @Override
  public void setDelegateCatalog(CatalogPlugin sparks) {
    this.sparks = sparks;
    try {
      Class<?> type = Class.forName(DELTA_CATALOG, true, Utils.getContextOrSparkClassLoader());
      CatalogExtension delta = (CatalogExtension) type.getConstructor().newInstance();
      delta.setDelegateCatalog(sparks);
      others = (StagingTableCatalog) delta;
      super.setDelegateCatalog(delta);
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(
          "sparkeks: the job replaces the image's Delta Lake, but has no " + DELTA_CATALOG + ".",
          error);
    }
  }

  /** Plans show this. */
  @Override
  public String toString() {
    return String.valueOf(sparks);
  }

  @Override
  public String[] defaultNamespace() {
    return others.defaultNamespace();
  }

  @Override
  public Set<TableCatalogCapability> capabilities() {
    return others.capabilities();
  }

  @Override
  public org.apache.iceberg.catalog.Catalog icebergCatalog() {
    return iceberg.catalog().icebergCatalog();
  }

  @Override
  public boolean dropNamespace(String[] namespace, boolean cascade)
      throws NoSuchNamespaceException, NonEmptyNamespaceException {
    if (cascade && namespace.length == 1) {
      String location = loadNamespaceMetadata(namespace).get(SupportsNamespaces.PROP_LOCATION);
      iceberg.dropAllIn(namespace[0].toLowerCase(Locale.ROOT), location);
    }
    return super.dropNamespace(namespace, cascade);
  }

  /** Iceberg's method fails for a function in a database that does not exist. */
  @Override
  public boolean functionExists(Identifier function) {
    return isFunctionNamespace(function.namespace())
        ? super.functionExists(function)
        : ((FunctionCatalog) others).functionExists(function);
  }

  @Override
  public Table loadTable(Identifier table) throws NoSuchTableException {
    return iceberg.has(table)
        ? iceberg.catalog().loadTable(folded(table))
        : others.loadTable(table);
  }

  @Override
  public Table loadTable(Identifier table, String version) throws NoSuchTableException {
    return iceberg.has(table)
        ? iceberg.catalog().loadTable(folded(table), version)
        : others.loadTable(table, version);
  }

  @Override
  public Table loadTable(Identifier table, long timestamp) throws NoSuchTableException {
    return iceberg.has(table)
        ? iceberg.catalog().loadTable(folded(table), timestamp)
        : others.loadTable(table, timestamp);
  }

  @Override
  public boolean tableExists(Identifier table) {
    return iceberg.has(table)
        ? iceberg.catalog().tableExists(folded(table))
        : others.tableExists(table);
  }

  @Override
  public void invalidateTable(Identifier table) {
    iceberg.invalidate(folded(table));
    others.invalidateTable(table);
  }

  @Override
  public Table alterTable(Identifier table, TableChange... changes) throws NoSuchTableException {
    return iceberg.has(table)
        ? iceberg.catalog().alterTable(folded(table), changes)
        : others.alterTable(table, changes);
  }

  @Override
  public boolean dropTable(Identifier table) {
    return iceberg.has(table)
        ? iceberg.catalog().dropTable(folded(table))
        : others.dropTable(table);
  }

  @Override
  public boolean purgeTable(Identifier table) {
    return iceberg.has(table)
        ? iceberg.catalog().purgeTable(folded(table))
        : others.purgeTable(table);
  }

  @Override
  public void renameTable(Identifier from, Identifier to)
      throws NoSuchTableException, TableAlreadyExistsException {
    // Spark gives the new name as it was typed, which may be without a database.
    Identifier target =
        to.namespace().length == 0 ? Identifier.of(from.namespace(), to.name()) : to;
    if (iceberg.has(from)) {
      iceberg.catalog().renameTable(folded(from), folded(target));
    } else {
      others.renameTable(from, target);
    }
  }

  @Override
  public Table createTable(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    return wantsIceberg(properties)
        ? iceberg.catalog().createTable(folded(table), schema, by, properties)
        : others.createTable(table, schema, by, properties);
  }

  @Override
  public StagedTable stageCreate(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    return wantsIceberg(properties)
        ? iceberg.catalog().stageCreate(folded(table), schema, by, properties)
        : others.stageCreate(table, schema, by, properties);
  }

  @Override
  public StagedTable stageReplace(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws NoSuchTableException, NoSuchNamespaceException {
    return wantsIceberg(properties)
        ? iceberg.toReplace(table).stageReplace(folded(table), schema, by, properties)
        : others.stageReplace(table, schema, by, properties);
  }

  @Override
  public StagedTable stageCreateOrReplace(
      Identifier table, StructType schema, Transform[] by, Map<String, String> properties)
      throws NoSuchNamespaceException {
    return wantsIceberg(properties)
        ? iceberg.toReplace(table).stageCreateOrReplace(folded(table), schema, by, properties)
        : others.stageCreateOrReplace(table, schema, by, properties);
  }

  private static boolean wantsIceberg(Map<String, String> properties) {
    return properties
        .getOrDefault(TableCatalog.PROP_PROVIDER, SQLConf.get().defaultDataSourceName())
        .equalsIgnoreCase("iceberg");
  }

  /**
   * Iceberg refuses capitals in Glue. The last part of database.table.branch_NAME keeps its case.
   */
  private static Identifier folded(Identifier table) {
    String[] namespace = table.namespace().clone();
    Arrays.setAll(namespace, at -> namespace[at].toLowerCase(Locale.ROOT));
    return Identifier.of(
        namespace, namespace.length == 1 ? table.name().toLowerCase(Locale.ROOT) : table.name());
  }
}
