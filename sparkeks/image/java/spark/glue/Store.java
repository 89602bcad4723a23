package sparkeks.glue;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.jdo.JDOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.common.FileUtils;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.TableType;
import org.apache.hadoop.hive.metastore.Warehouse;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Function;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.Table;
import software.amazon.awssdk.services.glue.model.AlreadyExistsException;

/**
 * Keeps the data of Hive's embedded metastore in Glue. Hive and Spark still make the folders, read
 * the files and check the statements, so all of that works as it does with any other metastore.
 */
public class Store extends BareStore {
  private Databases databases;
  private Tables tables;
  private Functions functions;
  private Transaction transaction;

  @Override
  public void setConf(Configuration conf) {
    connect(conf, new Glue(conf));
  }

  void connect(Configuration conf, Glue glue) {
    super.setConf(conf);
    databases =
        new Databases(
            glue, new Path(HiveConf.getVar(conf, HiveConf.ConfVars.METASTOREWAREHOUSE)).toString());
    tables = new Tables(glue, databases);
    functions = new Functions(glue);
    transaction = new Transaction(glue, tables);
  }

  @Override
  public boolean openTransaction() {
    transaction.open();
    return true;
  }

  // Hive 2.3.9, which Spark 3.5 has, lacks this method.
  public boolean openTransaction(String isolationLevel) {
    return openTransaction();
  }

  @Override
  public boolean commitTransaction() {
    transaction.commit();
    return true;
  }

  @Override
  public void rollbackTransaction() {
    transaction.rollBack();
  }

  @Override
  public boolean isActiveTransaction() {
    return transaction.isOpen();
  }

  @Override
  public Database getDatabase(String name) throws NoSuchObjectException {
    return databases
        .get(lower(name))
        .orElseThrow(() -> new NoSuchObjectException("There is no database named " + name));
  }

  @Override
  public List<String> getDatabases(String pattern) {
    return databases.names(pattern);
  }

  @Override
  public List<String> getAllDatabases() {
    return databases.names(null);
  }

  @Override
  public void createDatabase(Database database) {
    create(() -> databases.create(lower(database.getName()), database));
  }

  @Override
  public boolean alterDatabase(String name, Database database) {
    databases.update(lower(name), database);
    return true;
  }

  @Override
  public boolean dropDatabase(String name) {
    databases.drop(lower(name));
    return true;
  }

  @Override
  public Table getTable(String database, String table) {
    return transaction.read(new TableName(database, table));
  }

  @Override
  public List<String> getAllTables(String database) {
    return getTables(database, null, null);
  }

  @Override
  public List<String> getTables(String database, String pattern) {
    return getTables(database, pattern, null);
  }

  @Override
  public List<String> getTables(String database, String pattern, TableType type) {
    Stream<Table> found = tables.list(lower(database)).stream().map(Tables.Found::shown);
    Stream<Table> ofType =
        found.filter(table -> type == null || type.name().equals(table.getTableType()));
    return Listing.matching(ofType.map(Table::getTableName), pattern);
  }

  @Override
  public List<Table> getTableObjectsByName(String database, List<String> names) {
    return Listing.first(
        names.stream().map(name -> getTable(database, name)).filter(Objects::nonNull), -1);
  }

  @Override
  public void createTable(Table table) {
    create(() -> tables.create(new TableName(table.getDbName(), table.getTableName()), table));
  }

  @Override
  public void alterTable(String database, String name, Table table) {
    change(() -> pending(database, name).alter(table));
  }

  @Override
  public boolean dropTable(String database, String table) {
    change(() -> pending(database, table).drop());
    return true;
  }

  @Override
  public boolean doesPartitionExist(String database, String table, List<String> values) {
    return pending(database, table).has(values);
  }

  @Override
  public Partition getPartition(String database, String table, List<String> values)
      throws NoSuchObjectException {
    Partition partition = pending(database, table).get(values);
    if (partition == null) {
      throw new NoSuchObjectException("partition values=" + values);
    }
    return partition;
  }

  @Override
  public Partition getPartitionWithAuth(
      String database, String table, List<String> values, String user, List<String> groups)
      throws NoSuchObjectException {
    return getPartition(database, table, values);
  }

  @Override
  public List<Partition> getPartitions(String database, String table, int limit) {
    return Listing.first(pending(database, table).list(null), limit);
  }

  @Override
  public List<Partition> getPartitionsWithAuth(
      String database, String table, short limit, String user, List<String> groups) {
    return listPartitionsPsWithAuth(database, table, List.of(), limit, user, groups);
  }

  @Override
  public List<Partition> getPartitionsByFilter(
      String database, String table, String filter, short limit) {
    PendingTable pending = pending(database, table);
    return Listing.first(
        pending.list(new PartitionFilter(pending.table().getPartitionKeys()).ofFilter(filter)),
        limit);
  }

  @Override
  public List<Partition> getPartitionsByNames(String database, String table, List<String> names)
      throws MetaException {
    return Listing.first(pending(database, table).getAll(values(names)), -1);
  }

  @Override
  public List<Partition> listPartitionsPsWithAuth(
      String database,
      String table,
      List<String> values,
      short limit,
      String user,
      List<String> groups) {
    PendingTable pending = pending(database, table);
    Stream<Partition> found =
        pending.list(new PartitionFilter(pending.table().getPartitionKeys()).ofValues(values));
    Stream<Partition> matching = found.filter(partition -> matches(partition, values));
    return Listing.first(
        matching.sorted(Comparator.comparing(partition -> name(pending.table(), partition))),
        limit);
  }

  @Override
  public List<String> listPartitionNames(String database, String table, short limit) {
    return listPartitionNamesPs(database, table, List.of(), limit);
  }

  @Override
  public List<String> listPartitionNamesPs(
      String database, String table, List<String> values, short limit) {
    List<Partition> found = listPartitionsPsWithAuth(database, table, values, limit, null, null);
    Table whole = pending(database, table).table();
    return Listing.first(found.stream().map(partition -> name(whole, partition)), -1);
  }

  @Override
  public boolean addPartition(Partition partition) {
    return addPartitions(partition.getDbName(), partition.getTableName(), List.of(partition));
  }

  @Override
  public boolean addPartitions(String database, String table, List<Partition> partitions) {
    pending(database, table).add(partitions);
    return true;
  }

  @Override
  public void alterPartition(
      String database, String table, List<String> values, Partition partition) {
    change(() -> pending(database, table).update(values, partition));
  }

  @Override
  public void alterPartitions(
      String database, String table, List<List<String>> values, List<Partition> partitions) {
    change(
        () ->
            IntStream.range(0, values.size())
                .forEach(
                    at -> alterPartition(database, table, values.get(at), partitions.get(at))));
  }

  @Override
  public boolean dropPartition(String database, String table, List<String> values) {
    change(() -> pending(database, table).delete(values));
    return true;
  }

  @Override
  public void dropPartitions(String database, String table, List<String> names)
      throws MetaException {
    List<List<String>> values = values(names);
    change(() -> values.forEach(pending(database, table)::delete));
  }

  @Override
  public Function getFunction(String database, String name) {
    return functions.get(lower(database), lower(name)).orElse(null);
  }

  @Override
  public List<String> getFunctions(String database, String pattern) {
    return functions.names(lower(database), pattern);
  }

  @Override
  public void createFunction(Function function) {
    create(() -> functions.create(lower(function.getDbName()), function));
  }

  @Override
  public void alterFunction(String database, String name, Function function) {
    functions.update(lower(database), lower(name), function);
  }

  @Override
  public void dropFunction(String database, String name) {
    functions.drop(lower(database), lower(name));
  }

  private PendingTable pending(String database, String table) {
    return transaction.of(new TableName(database, table));
  }

  /** Makes a change within Hive's transaction, or within one of its own. */
  private void change(Runnable change) {
    transaction.open();
    try {
      change.run();
    } catch (RuntimeException error) {
      transaction.rollBack();
      throw error;
    }
    transaction.commit();
  }

  /**
   * If another job was first, Hive starts over, as after a conflict in its own database, and then
   * sees that job's object.
   */
  private static void create(Runnable create) {
    try {
      create.run();
    } catch (AlreadyExistsException exists) {
      throw new JDOException(exists.getMessage(), exists);
    }
  }

  private static boolean matches(Partition partition, List<String> values) {
    return IntStream.range(0, values.size())
        .allMatch(
            at -> values.get(at).isEmpty() || values.get(at).equals(partition.getValues().get(at)));
  }

  private static String name(Table table, Partition partition) {
    return FileUtils.makePartName(
        table.getPartitionKeys().stream().map(FieldSchema::getName).toList(),
        partition.getValues());
  }

  private static List<List<String>> values(List<String> names) throws MetaException {
    List<List<String>> values = new ArrayList<>();
    for (String name : names) {
      values.add(new ArrayList<>(Warehouse.makeSpecFromName(name).values()));
    }
    return values;
  }

  private static String lower(String name) {
    return name.toLowerCase(Locale.ROOT);
  }
}
