package sparkeks.spark;

import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import sparkeks.sql.SessionCatalog;

/** What sparkeks adds to a driver. Executors load nothing. */
public class Plugin implements SparkPlugin {
  @Override
  public DriverPlugin driverPlugin() {
    return new Driver();
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return null;
  }

  private static final class Driver implements DriverPlugin {
    private static final String WAREHOUSE = "spark.sql.warehouse.dir";

    private SparkContext context;
    private EventLogRoller roller;

    @Override
    public java.util.Map<String, String> init(SparkContext context, PluginContext plugin) {
      this.context = context;
      SessionCatalog.prepare(context);
      return java.util.Map.of();
    }

    /** The first call after the application has its id and its event log. */
    @Override
    public void registerMetrics(String appId, PluginContext plugin) {
      // Spark SQL expands the variable itself, but Hive and the job's own code read the raw value.
      if (context.conf().contains(WAREHOUSE)) {
        context
            .conf()
            .set(WAREHOUSE, context.conf().get(WAREHOUSE).replace("${spark.app.id}", appId));
      }
      roller = EventLogRoller.start(context);
    }

    @Override
    public void shutdown() {
      if (roller != null) {
        roller.stop();
      }
    }
  }
}
