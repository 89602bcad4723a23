package sparkeks.glue;

import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.PrincipalType;
import software.amazon.awssdk.services.glue.model.DatabaseInput;
import software.amazon.awssdk.services.glue.model.GetDatabasesResponse;

/** Glue's databases as Hive's. */
final class Databases {
  // Spark asks for the database before nearly every other call. Hive has a store for each thread.
  private static final Map<String, Seen> SEEN = new ConcurrentHashMap<>();
  private static final Duration KEPT = Duration.ofMinutes(1);
  // Glue has no field for the owner of a database.
  private static final String OWNER = "sparkeks.owner";

  private record Seen(Database database, Instant at) {}

  private final Glue glue;
  private final String warehouse;

  Databases(Glue glue, String warehouse) {
    this.glue = glue;
    this.warehouse = warehouse;
  }

  /** Hive and Spark both need the database {@code default}, to which most teams have no access. */
  Optional<Database> get(String name) {
    boolean isDefault = name.equals(Glue.DEFAULT_DATABASE);
    Optional<Database> found = Optional.empty();
    if (isDefault ? glue.isGranted(name) : glue.mayExist(name)) {
      found = fetch(name);
    }
    return isDefault ? found.or(() -> Optional.of(hivesDefault())) : found;
  }

  private Optional<Database> fetch(String name) {
    Seen seen = SEEN.get(name);
    if (seen == null || seen.at().plus(KEPT).isBefore(Instant.now())) {
      var entry = glue.find(name, client -> client.getDatabase(get -> get.name(name)).database());
      if (entry.isEmpty()) {
        return Optional.empty();
      }
      seen = new Seen(toHive(entry.get()), Instant.now());
      SEEN.put(name, seen);
    }
    return Optional.of(seen.database().deepCopy());
  }

  List<String> names(String pattern) {
    var entries =
        Listing.all(
            token -> glue.get("*", client -> client.getDatabases(get -> get.nextToken(token))),
            GetDatabasesResponse::databaseList,
            GetDatabasesResponse::nextToken);
    Stream<String> names = entries.stream().map(entry -> entry.name());
    return Listing.matching(Stream.concat(names, Stream.of(Glue.DEFAULT_DATABASE)), pattern);
  }

  void create(String name, Database database) {
    if (!glue.mayExist(name)) {
      throw new IllegalArgumentException(
          "sparkeks: a database cannot be named "
              + name
              + ", because Spark SQL gives that name another meaning.");
    }
    DatabaseInput input = described(database).name(name).build();
    glue.run(name, client -> client.createDatabase(create -> create.databaseInput(input)));
  }

  /** Hive's own store has the database {@code default} from its start, but Glue may not. */
  void createDefault() {
    create(Glue.DEFAULT_DATABASE, hivesDefault());
  }

  /** As in Hive's own store, only the properties and the owner can change. */
  void update(String name, Database database) {
    var old = glue.get(name, client -> client.getDatabase(get -> get.name(name)).database());
    DatabaseInput.Builder input =
        described(database)
            .name(name)
            .description(old.description())
            .locationUri(old.locationUri())
            .targetDatabase(old.targetDatabase());
    if (old.hasCreateTableDefaultPermissions()) {
      input.createTableDefaultPermissions(old.createTableDefaultPermissions());
    }
    glue.run(
        name,
        client -> client.updateDatabase(update -> update.name(name).databaseInput(input.build())));
    SEEN.remove(name);
  }

  void drop(String name) {
    glue.find(name, client -> client.deleteDatabase(delete -> delete.name(name)));
    SEEN.remove(name);
  }

  private static DatabaseInput.Builder described(Database database) {
    Map<String, String> parameters = Entries.copy(database.getParameters());
    if (database.getOwnerName() != null) {
      parameters.put(OWNER, database.getOwnerName());
    }
    return DatabaseInput.builder()
        .description(database.getDescription())
        .locationUri(database.getLocationUri())
        .parameters(parameters);
  }

  /** Athena and the console make databases without a location. Iceberg gives them the same one. */
  private Database toHive(software.amazon.awssdk.services.glue.model.Database entry) {
    String location =
        Entries.isBlank(entry.locationUri())
            ? warehouse + "/" + entry.name() + ".db"
            : entry.locationUri();
    Map<String, String> parameters = Entries.copy(entry.parameters());
    String owner = parameters.remove(OWNER);
    Database database = new Database(entry.name(), entry.description(), location, parameters);
    database.setOwnerName(owner);
    database.setOwnerType(PrincipalType.USER);
    return database;
  }

  private Database hivesDefault() {
    Database database =
        new Database(Glue.DEFAULT_DATABASE, "Default Hive database", warehouse, new HashMap<>());
    database.setOwnerName("public");
    database.setOwnerType(PrincipalType.ROLE);
    return database;
  }
}
