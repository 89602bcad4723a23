package sparkeks.iceberg;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.spark.SparkCatalog;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import sparkeks.glue.Clients;
import sparkeks.glue.DatabaseDrop;
import sparkeks.glue.Formats;
import sparkeks.glue.Glue;
import sparkeks.glue.TableName;

/**
 * Tells which of Glue's tables are Iceberg's, and makes Iceberg's catalog when one is first used.
 */
final class IcebergTables {
  private static final String OPTIONS = "spark.sql.catalog.sparkeks.";
  private static final Map<String, String> OPTION_OF_SETTING =
      Map.of(
          Clients.REGION,
          "client.region",
          Clients.ENDPOINT,
          "glue.endpoint",
          Clients.CATALOG_ID,
          "glue.id");

  private final SparkSession session;
  private final String name;
  private final Map<String, String> ownOptions;
  private Glue glue;
  private SparkCatalog catalog;

  IcebergTables(SparkSession session, String name, Map<String, String> ownOptions) {
    this.session = session;
    this.name = name;
    this.ownOptions = ownOptions;
  }

  /** Also holds for a table's branches and metadata tables, such as database.table.snapshots. */
  boolean has(Identifier table) {
    return parameters(table).filter(Formats::isIceberg).isPresent();
  }

  /** Iceberg can replace only its own tables. */
  SparkCatalog toReplace(Identifier table) {
    if (parameters(table).filter(parameters -> !Formats.isIceberg(parameters)).isPresent()) {
      throw new IllegalArgumentException(
          "sparkeks: " + table + " is not an Iceberg table. To change its format, drop it first.");
    }
    return catalog();
  }

  /**
   * Drops the Iceberg tables of a database that is about to be dropped, once it is clear that it
   * may be.
   */
  void dropAllIn(String database, String location) {
    for (String table : DatabaseDrop.check(glue(), database, location)) {
      catalog().dropTable(Identifier.of(new String[] {database}, table));
    }
  }

  synchronized void invalidate(Identifier table) {
    if (catalog != null && table.namespace().length == 1) {
      catalog.invalidateTable(table);
    }
  }

  /**
   * Has the options of the catalog {@code sparkeks}, so that both names lead to the same tables.
   */
  synchronized SparkCatalog catalog() {
    if (catalog == null) {
      Map<String, String> options = new HashMap<>();
      session
          .conf()
          .getAll()
          .foreach(
              each ->
                  each._1().startsWith(OPTIONS)
                      ? options.put(each._1().substring(OPTIONS.length()), each._2())
                      : null);
      options.putAll(ownOptions);
      Configuration conf = session.sessionState().newHadoopConf();
      OPTION_OF_SETTING.forEach(
          (key, option) -> options.compute(option, (same, old) -> conf.get(key, old)));
      // A job from elsewhere may call its session catalog a Hive catalog, which is Glue here.
      options.remove("catalog-impl");
      options.put("type", "glue");
      SparkCatalog made = new SparkCatalog();
      made.initialize(name, new CaseInsensitiveStringMap(options));
      catalog = made;
    }
    return catalog;
  }

  private Optional<Map<String, String>> parameters(Identifier table) {
    String[] namespace = table.namespace();
    if (namespace.length != 1 && namespace.length != 2) {
      return Optional.empty();
    }
    return glue()
        .table(new TableName(namespace[0], namespace.length == 1 ? table.name() : namespace[1]))
        .map(entry -> entry.parameters());
  }

  private synchronized Glue glue() {
    if (glue == null) {
      glue = new Glue(session.sessionState().newHadoopConf());
    }
    return glue;
  }
}
