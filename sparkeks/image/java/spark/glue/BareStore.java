package sparkeks.glue;

import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import javax.jdo.PersistenceManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.ObjectStore;
import org.apache.hadoop.hive.metastore.api.ColumnStatistics;
import org.apache.hadoop.hive.metastore.api.Function;
import org.apache.hadoop.hive.metastore.api.Index;
import org.apache.hadoop.hive.metastore.api.PrivilegeBag;

/**
 * Hive's store without its database, and without the features that Spark never uses: roles, indexes
 * and Hive's own column statistics. Any other method that a subclass leaves out fails with its
 * name.
 */
abstract class BareStore extends ObjectStore {
  private Configuration conf;

  @Override
  public void setConf(Configuration conf) {
    this.conf = conf;
    // When a database is dropped, Hive looks for its transactions in Derby, which would leave a
    // folder.
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:sparkeks;create=true");
    try {
      Field manager = ObjectStore.class.getDeclaredField("pm");
      manager.setAccessible(true);
      Class<?>[] interfaces = {PersistenceManager.class};
      manager.set(
          this,
          Proxy.newProxyInstance(
              getClass().getClassLoader(),
              interfaces,
              (proxy, method, arguments) -> unsupported()));
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(
          "sparkeks: Glue needs the version of Hive that is built into Spark.", error);
    }
  }

  private static Object unsupported() {
    String operation =
        StackWalker.getInstance()
            .walk(
                frames ->
                    frames
                        .filter(frame -> frame.getClassName().equals(ObjectStore.class.getName()))
                        .reduce((inner, outer) -> outer))
            .map(StackWalker.StackFrame::getMethodName)
            .orElse("this operation");
    throw new UnsupportedOperationException(
        "sparkeks: Hive's " + operation + " is not available with Glue as the metastore.");
  }

  @Override
  public Configuration getConf() {
    return conf;
  }

  @Override
  public void verifySchema() {}

  @Override
  public void shutdown() {}

  @Override
  public boolean addRole(String role, String owner) {
    return true;
  }

  @Override
  public boolean grantPrivileges(PrivilegeBag privileges) {
    return true;
  }

  @Override
  public List<Index> getIndexes(String database, String table, int limit) {
    return new ArrayList<>();
  }

  /**
   * Hive registers these with itself when it starts. Spark asks for each function that it needs.
   */
  @Override
  public List<Function> getAllFunctions() {
    return new ArrayList<>();
  }

  @Override
  public ColumnStatistics getTableColumnStatistics(
      String database, String table, List<String> columns) {
    return null;
  }

  @Override
  public List<ColumnStatistics> getPartitionColumnStatistics(
      String database, String table, List<String> names, List<String> columns) {
    return new ArrayList<>();
  }

  @Override
  public boolean deleteTableColumnStatistics(String database, String table, String column) {
    return true;
  }

  @Override
  public boolean deletePartitionColumnStatistics(
      String database, String table, String name, List<String> values, String column) {
    return true;
  }
}
