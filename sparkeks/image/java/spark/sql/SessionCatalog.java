package sparkeks.sql;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.StringUtils;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.internal.SQLConf;

/** Reconciles the catalog settings that a job was submitted with and those that its code makes. */
public final class SessionCatalog {
  private static final String CATALOG = "spark.sql.catalog.spark_catalog";
  private static final String EXTENSIONS = "spark.sql.extensions";
  private static final String STORE_KEY = "hive.metastore.rawstore.impl";
  private static final String URIS = "hive.metastore.uris";
  private static final String HIVE_BY_DEFAULT = "spark.sql.legacy.createHiveTableByDefault";
  private static final String HADOOP = "spark.hadoop.";
  // These are names, because loading the classes would cost every job time.
  private static final String STORE = "sparkeks.glue.Store";
  private static final String ROUTER = "sparkeks.iceberg.Router";
  private static final String DELTA_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog";
  private static final String ICEBERG_CATALOG = "org.apache.iceberg.spark.SparkSessionCatalog";
  private static final String DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension";

  private SessionCatalog() {}

  /**
   * Runs in the driver after the job's code has made its SparkConf, and before it has a session.
   */
  public static void prepare(SparkContext context) {
    SparkConf conf = context.conf();
    conf.set(EXTENSIONS, String.join(",", extensions(conf)));
    if (!usesGlue(conf)) {
      return;
    }
    Configuration hadoop = context.hadoopConfiguration();
    // EMR's hive-site.xml names both, and EMR then ignores the metastore's address.
    if (setting(context, "hive.metastore.client.factory.class").contains("Glue")) {
      conf.remove(URIS).remove("spark." + URIS).set(HADOOP + URIS, "");
      hadoop.set(URIS, "");
    } else if (hasOwnMetastore(context)) {
      conf.remove(HADOOP + STORE_KEY).remove(CATALOG + ".defaultDatabase");
      hadoop.unset(STORE_KEY);
      if (conf.get(CATALOG, "").equals(ROUTER)) {
        conf.set(CATALOG, DELTA_CATALOG);
      }
    }
  }

  /** Runs before a session uses its catalog, and before each statement. */
  static void choose(SparkSession session) {
    SQLConf conf = session.sessionState().conf();
    // Spark 3.5 would still make a Hive table of one that names no format, which Databricks does
    // not.
    if (conf.defaultDataSourceName().matches("(?i)delta|iceberg")
        && !conf.contains(HIVE_BY_DEFAULT)) {
      conf.setConfString(HIVE_BY_DEFAULT, "false");
    }
    if (!usesGlue(session.sparkContext().conf())) {
      return;
    }
    if (!session.sharedState().hadoopConf().getTrimmed(URIS, "").isEmpty()) {
      throw new IllegalStateException(
          "sparkeks: the job names its metastore after Spark has started with Glue. Set"
              + " spark.hadoop."
              + URIS
              + " in the job's settings, or before the code makes its SparkContext.");
    }
    // Jobs from elsewhere name Delta's or Iceberg's catalog for the session. Ours does the work of
    // both.
    if (List.of(DELTA_CATALOG, ICEBERG_CATALOG).contains(conf.getConfString(CATALOG, ROUTER))) {
      conf.setConfString(CATALOG, ROUTER);
    }
  }

  /**
   * Code that sets this list replaces the one in the system properties, which spark-submit made. On
   * Spark 3.5, Iceberg's rules fail on Delta's tables unless Delta's come first.
   */
  private static Set<String> extensions(SparkConf conf) {
    Set<String> all = new LinkedHashSet<>();
    String listed = conf.get(EXTENSIONS, "") + "," + System.getProperty(EXTENSIONS, "");
    if (listed.contains(DELTA_EXTENSION)) {
      all.add(DELTA_EXTENSION);
    }
    all.addAll(StringUtils.getTrimmedStringCollection(listed));
    all.remove(Extensions.class.getName());
    all.add(Extensions.class.getName());
    return all;
  }

  private static boolean usesGlue(SparkConf conf) {
    return conf.get(HADOOP + STORE_KEY, "").equals(STORE);
  }

  private static boolean hasOwnMetastore(SparkContext context) {
    return !setting(context, URIS).isEmpty()
        || !setting(context, "javax.jdo.option.ConnectionURL").isEmpty()
        || !context.conf().get("spark.sql.hive.metastore.jars", "builtin").equals("builtin")
        || !context.conf().get("spark.sql.catalogImplementation", "").equals("hive");
  }

  /**
   * Hadoop's configuration includes hive-site.xml. Code may also give Hive's settings under their
   * own names.
   */
  private static String setting(SparkContext context, String key) {
    return context.conf().get(key, context.hadoopConfiguration().getTrimmed(key, ""));
  }
}
