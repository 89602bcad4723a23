package sparkeks.glue;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.hadoop.conf.Configuration;
import software.amazon.awssdk.services.glue.GlueClient;
import software.amazon.awssdk.services.glue.model.AccessDeniedException;
import software.amazon.awssdk.services.glue.model.EntityNotFoundException;
import software.amazon.awssdk.services.glue.model.GlueException;
import software.amazon.awssdk.services.glue.model.Table;

/** Calls Glue for one team, and says how to get access when IAM denies a call. */
public final class Glue {
  static final String DEFAULT_DATABASE = "default";

  // Spark looks for a database of each of these names before it takes the name for something else,
  // as
  // in parquet.`s3://bucket/folder`. IAM would deny the call, whether or not the database exists.
  private static final Set<String> RESERVED =
      Set.of(
          "avro",
          "binaryfile",
          "builtin",
          "csv",
          "delta",
          "global_temp",
          "hive",
          "hudi",
          "iceberg",
          "image",
          "jdbc",
          "json",
          "libsvm",
          "orc",
          "parquet",
          "session",
          "system",
          "text",
          "xml");

  private final GlueClient client;
  private final List<String> granted;

  public Glue(Configuration conf) {
    this(Clients.of(conf), Clients.databases(conf));
  }

  Glue(GlueClient client, List<String> granted) {
    this.client = client;
    this.granted = granted;
  }

  /**
   * Returns whether the stack file gives the team this database. Other policies may give it more.
   */
  boolean isGranted(String database) {
    return granted.contains(database);
  }

  /** Returns whether this can be the name of a database, and not that of a format or of a class. */
  boolean mayExist(String database) {
    return isGranted(database) || !(RESERVED.contains(database) || database.contains("."));
  }

  public Optional<Table> table(TableName name) {
    if (!mayExist(name.database()) || name.table().contains("/")) {
      return Optional.empty();
    }
    return find(
        name.database(),
        glue -> glue.getTable(get -> get.databaseName(name.database()).name(name.table())).table());
  }

  /** Lists what a database holds. Every team sees the database {@code default}, and may list it. */
  <R, T> List<T> list(
      String database,
      BiFunction<GlueClient, String, R> page,
      Function<R, List<T>> items,
      Function<R, String> next) {
    if (!mayExist(database)) {
      return List.of();
    }
    try {
      return find(database, glue -> Listing.all(token -> page.apply(glue, token), items, next))
          .orElse(List.of());
    } catch (Denied denied) {
      if (database.equals(DEFAULT_DATABASE)) {
        return List.of();
      }
      throw denied;
    }
  }

  /** Returns nothing if Glue does not have what the call asks for. */
  <T> Optional<T> find(String database, Function<GlueClient, T> call) {
    try {
      return Optional.of(get(database, call));
    } catch (EntityNotFoundException missing) {
      return Optional.empty();
    }
  }

  void run(String database, Consumer<GlueClient> call) {
    get(
        database,
        glue -> {
          call.accept(glue);
          return null;
        });
  }

  <T> T get(String database, Function<GlueClient, T> call) {
    try {
      return call.apply(client);
    } catch (GlueException error) {
      // Not every operation declares the exception, so the SDK may not give it its own class.
      boolean denied =
          error instanceof AccessDeniedException
              || (error.awsErrorDetails() != null
                  && "AccessDeniedException".equals(error.awsErrorDetails().errorCode()));
      if (denied && !String.valueOf(error.getMessage()).contains("Lake Formation")) {
        throw new Denied(advice(database) + " AWS said: " + error.getMessage());
      }
      throw error;
    }
  }

  private String advice(String database) {
    if (isGranted(database)) {
      return "sparkeks: the team's IAM role may not do this in the Glue database "
          + database
          + ". Jobs cannot create, change or drop a database, and to change its tables a team needs"
          + " it under `ownDatabases` in the stack file, or under `databases` with `access:"
          + " write`.";
    }
    String own =
        database.equals(DEFAULT_DATABASE)
            ? " To use the team's own database, leave `default` out of the name."
            : "";
    return "sparkeks: the team has no access to the Glue database "
        + database
        + "."
        + own
        + " An admin can create it by adding it to the team's `ownDatabases` in the stack file, or"
        + " grant an existing one under `databases`.";
  }

  /** IAM denied a call. */
  private static final class Denied extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Denied(String message) {
      super(message);
    }
  }
}
