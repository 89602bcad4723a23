package sparkeks.glue;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.Table;
import software.amazon.awssdk.services.glue.model.GetPartitionsResponse;
import software.amazon.awssdk.services.glue.model.PartitionInput;

/**
 * One table during one of Hive's transactions.
 *
 * <p>Glue cannot roll back, so updates of partitions and all deletions wait for the commit. A drop
 * is then one call, and a rename that fails leaves the old table as it was.
 */
final class PendingTable {
  // A page of partitions costs about as much as this many single lookups.
  private static final int LOOKUPS_PER_PAGE = 10;

  private final Glue glue;
  private final Tables tables;
  private final Tables.Found found;
  private final Partitions partitions;
  private final Map<List<String>, PartitionInput> updated = new LinkedHashMap<>();
  private final Set<List<String>> deleted = new LinkedHashSet<>();
  private boolean dropped;

  private final Map<List<String>, software.amazon.awssdk.services.glue.model.Partition> listed =
      new LinkedHashMap<>();
  private String nextPage;
  private boolean listedAll;
  private int lookups;

  PendingTable(Glue glue, Tables tables, Tables.Found found) {
    this.glue = glue;
    this.tables = tables;
    this.found = found;
    this.partitions = new Partitions(glue, found.name());
  }

  Table table() {
    return found.shown();
  }

  boolean isDropped() {
    return dropped;
  }

  /**
   * Hive asks about each partition that it is to add, so many questions make this list the table's.
   */
  boolean has(List<String> values) {
    if (!listedAll && ++lookups % LOOKUPS_PER_PAGE == 0) {
      listPage();
    }
    return listed.containsKey(values) || (!listedAll && partitions.get(values).isPresent());
  }

  Partition get(List<String> values) {
    return partitions.get(values).map(this::forSpark).orElse(null);
  }

  Stream<Partition> getAll(List<List<String>> values) {
    return partitions.getAll(values).stream().map(this::forSpark);
  }

  /** Takes one of Glue's expressions, or null for all partitions. */
  Stream<Partition> list(String expression) {
    if (table().getPartitionKeys().isEmpty()) {
      return Stream.empty();
    }
    if (expression != null) {
      return partitions.list(expression).stream().map(this::forSpark);
    }
    return allEntries().map(this::forSpark);
  }

  void add(List<Partition> added) {
    String serde = found.storedSerde();
    partitions.create(added.stream().map(each -> forGlue(each, serde)).toList());
  }

  void update(List<String> values, Partition partition) {
    updated.put(List.copyOf(values), forGlue(partition, found.storedSerde()));
  }

  void delete(List<String> values) {
    deleted.add(List.copyOf(values));
  }

  void drop() {
    Tables.requireNotIceberg(found.name(), found.entry());
    dropped = true;
  }

  void alter(Table after) {
    TableName name = new TableName(after.getDbName(), after.getTableName());
    if (name.equals(found.name())) {
      tables.update(found, after);
    } else {
      rename(name, after);
    }
  }

  /** Glue cannot rename a table. Hive has moved the files, and moves them back if this fails. */
  private void rename(TableName name, Table after) {
    // Spark expects a managed table's files to move, but Hive moves only those in the database's
    // folder.
    String path = table().getSd().getSerdeInfo().getParameters().get("path");
    if (path != null
        && Objects.equals(table().getSd().getLocation(), after.getSd().getLocation())) {
      after.getSd().getSerdeInfo().putToParameters("path", path);
    }
    List<PartitionInput> moved = new ArrayList<>();
    if (!table().getPartitionKeys().isEmpty()) {
      allEntries()
          .forEach(entry -> moved.add(updated.getOrDefault(entry.values(), unchanged(entry))));
    }
    tables.create(name, Tables.changed(found, after, found.entry()));
    try {
      new Partitions(glue, name).create(moved);
      tables.drop(found.name());
    } catch (RuntimeException error) {
      // The old entry may have gone although the answer was lost, and then the new one must stay.
      if (glue.table(found.name()).isPresent()) {
        tables.drop(name);
        throw error;
      }
    }
    updated.clear();
  }

  void commit() {
    if (dropped) {
      tables.drop(found.name());
    } else {
      updated.forEach(partitions::update);
      partitions.delete(List.copyOf(deleted));
    }
  }

  private Stream<software.amazon.awssdk.services.glue.model.Partition> allEntries() {
    while (!listedAll) {
      listPage();
    }
    return listed.values().stream().filter(entry -> !deleted.contains(entry.values()));
  }

  private void listPage() {
    GetPartitionsResponse page = partitions.page(null, nextPage);
    page.partitions().forEach(entry -> listed.put(entry.values(), entry));
    nextPage = page.nextToken();
    listedAll = Entries.isBlank(nextPage);
  }

  private Partition forSpark(software.amazon.awssdk.services.glue.model.Partition entry) {
    Partition partition = Entries.toHive(found.name(), entry);
    Formats.forSpark(partition.getSd(), table());
    return partition;
  }

  private static PartitionInput forGlue(Partition partition, String storedSerde) {
    Partition stored = partition.deepCopy();
    Formats.forGlue(stored.getSd(), storedSerde);
    return Entries.toGlue(stored);
  }

  private static PartitionInput unchanged(
      software.amazon.awssdk.services.glue.model.Partition entry) {
    return PartitionInput.builder()
        .values(entry.values())
        .storageDescriptor(entry.storageDescriptor())
        .parameters(entry.parameters())
        .build();
  }
}
