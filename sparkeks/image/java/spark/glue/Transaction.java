package sparkeks.glue;

import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.hive.metastore.api.Table;

/** What Hive has read and changed since it opened its outermost transaction. */
final class Transaction {
  private final Glue glue;
  private final Tables tables;
  private final Map<TableName, PendingTable> pending = new LinkedHashMap<>();
  private int depth;

  Transaction(Glue glue, Tables tables) {
    this.glue = glue;
    this.tables = tables;
  }

  boolean isOpen() {
    return depth > 0;
  }

  void open() {
    depth++;
  }

  void commit() {
    if (--depth > 0) {
      return;
    }
    try {
      pending.values().forEach(PendingTable::commit);
    } finally {
      rollBack();
    }
  }

  void rollBack() {
    depth = 0;
    pending.clear();
  }

  /** Returns the table as it is now, or null. Within a transaction, it is read only once. */
  Table read(TableName name) {
    if (!pending.containsKey(name)) {
      Tables.Found found = tables.fetch(name).orElse(null);
      if (found == null || !isOpen()) {
        return found == null ? null : found.shown().deepCopy();
      }
    }
    return of(name).isDropped() ? null : of(name).table().deepCopy();
  }

  /** Outside a transaction, the result is good only for reading partitions. */
  PendingTable of(TableName name) {
    PendingTable table =
        pending.containsKey(name)
            ? pending.get(name)
            : new PendingTable(glue, tables, tables.recent(name));
    if (isOpen()) {
      pending.put(name, table);
    }
    return table;
  }
}
