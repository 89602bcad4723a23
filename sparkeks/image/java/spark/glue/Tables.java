package sparkeks.glue;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.hive.metastore.api.Table;
import software.amazon.awssdk.services.glue.model.AlreadyExistsException;
import software.amazon.awssdk.services.glue.model.ConcurrentModificationException;
import software.amazon.awssdk.services.glue.model.EntityNotFoundException;
import software.amazon.awssdk.services.glue.model.GetTablesResponse;
import software.amazon.awssdk.services.glue.model.TableInput;
import sparkeks.formats.Unreadable;

/** Glue's tables as Hive's. One thread uses each instance. */
final class Tables {
  /** An entry, and the table that Spark is shown for it. */
  record Found(
      TableName name, software.amazon.awssdk.services.glue.model.Table entry, Table shown) {
    static Found of(TableName name, software.amazon.awssdk.services.glue.model.Table entry) {
      return new Found(name, entry, Formats.forSpark(Entries.toHive(name.database(), entry)));
    }

    String storedSerde() {
      return Entries.toHive(name.database(), entry).getSd().getSerdeInfo().getSerializationLib();
    }
  }

  private final Glue glue;
  private final Databases databases;
  private Found last;

  Tables(Glue glue, Databases databases) {
    this.glue = glue;
    this.databases = databases;
  }

  Optional<Found> fetch(TableName name) {
    last = glue.table(name).map(entry -> Found.of(name, entry)).orElse(null);
    return Optional.ofNullable(last);
  }

  /**
   * Hive reads a table just before it changes it or asks for its partitions, so this rarely calls
   * Glue.
   */
  Found recent(TableName name) {
    if (last != null && last.name().equals(name)) {
      return last;
    }
    return fetch(name)
        .orElseThrow(
            () -> new IllegalStateException("sparkeks: the table " + name + " no longer exists."));
  }

  List<Found> list(String database) {
    return entries(glue, database).stream()
        .map(entry -> Found.of(new TableName(database, entry.name()), entry))
        .toList();
  }

  static List<software.amazon.awssdk.services.glue.model.Table> entries(
      Glue glue, String database) {
    return glue.list(
        database,
        (client, token) -> client.getTables(get -> get.databaseName(database).nextToken(token)),
        GetTablesResponse::tableList,
        GetTablesResponse::nextToken);
  }

  void create(TableName name, Table table) {
    String reason = table.getSd().getSerdeInfo().getParameters().get(Unreadable.REASON);
    if (reason != null) {
      throw new IllegalArgumentException(
          reason + " To copy its columns, use CREATE TABLE ... AS SELECT with LIMIT 0.");
    }
    if ("iceberg".equalsIgnoreCase(table.getParameters().get(Formats.PROVIDER))) {
      throw new IllegalArgumentException(
          "sparkeks: this statement cannot create the Iceberg table "
              + name
              + ". Use CREATE TABLE with a list of"
              + " columns or a query, or name the table sparkeks."
              + name
              + ".");
    }
    Table stored = table.deepCopy();
    Formats.forGlue(stored.getSd(), null);
    TableInput plain = Entries.toGlue(stored);
    TableInput input = DeltaEntry.completed(plain, plain, Map.of());
    try {
      create(name, input);
    } catch (EntityNotFoundException missing) {
      if (!name.database().equals(Glue.DEFAULT_DATABASE)) {
        throw missing;
      }
      databases.createDefault();
      create(name, input);
    }
  }

  void create(TableName name, TableInput input) {
    last = null;
    try {
      glue.run(
          name.database(),
          client ->
              client.createTable(create -> create.databaseName(name.database()).tableInput(input)));
    } catch (AlreadyExistsException exists) {
      // The SDK sends a request again if its answer was lost, and then finds its own table.
      boolean resent = exists.numAttempts() != null && exists.numAttempts() > 1;
      Map<String, String> stored =
          glue.table(name).map(entry -> entry.parameters()).orElse(Map.of());
      if (!resent || !stored.equals(input.parameters())) {
        throw exists;
      }
    }
  }

  /** Returns the entry with the changes that Spark made to the table that it was shown. */
  static TableInput changed(
      Found before, Table after, software.amazon.awssdk.services.glue.model.Table entry) {
    requireNotIceberg(before.name(), entry);
    TableInput wanted = Entries.toGlue(after);
    return DeltaEntry.completed(
        Merge.of(Entries.toGlue(before.shown()), wanted, entry), wanted, entry.parameters());
  }

  void update(Found before, Table after) {
    TableName name = before.name();
    var entry = before.entry();
    Backoff backoff = new Backoff();
    while (true) {
      last = null;
      TableInput input = changed(before, after, entry);
      String version = entry.versionId();
      try {
        // Glue would otherwise keep each version, up to a quota for the whole account.
        glue.run(
            name.database(),
            client ->
                client.updateTable(
                    update ->
                        update
                            .databaseName(name.database())
                            .tableInput(input)
                            .versionId(version)
                            .skipArchive(true)));
        return;
      } catch (ConcurrentModificationException conflict) {
        backoff.waitOrThrow(conflict);
        entry = recent(name).entry();
      }
    }
  }

  /** Glue deletes the table's partitions along with it. */
  void drop(TableName name) {
    last = null;
    glue.find(
        name.database(),
        client ->
            client.deleteTable(delete -> delete.databaseName(name.database()).name(name.table())));
  }

  /**
   * Hive would delete or rewrite the entry, which is the only record of the table's current state.
   */
  static void requireNotIceberg(
      TableName name, software.amazon.awssdk.services.glue.model.Table entry) {
    if (Formats.isIceberg(entry.parameters())) {
      throw new IllegalArgumentException("sparkeks: " + name + " " + Refusals.ICEBERG);
    }
  }
}
