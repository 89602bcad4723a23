package sparkeks.glue;

import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import software.amazon.awssdk.services.glue.GlueClient;
import software.amazon.awssdk.services.glue.model.*;

/**
 * The part of Glue's API that the store and Iceberg call, over a folder. It lets a job on the
 * user's own machine run the same code as one on the cluster. It ignores partition expressions, and
 * has no pages.
 */
public class FolderGlue implements GlueClient {
  private static final String DATABASES = "databases";
  private static final String TABLES = "tables";
  private static final String PARTITIONS = "partitions";
  private static final String FUNCTIONS = "functions";

  private final JsonFolder files;
  // These exist without a file, so that a job that makes no table leaves no folder.
  private final List<String> given;

  public FolderGlue(Path folder, List<String> databases) {
    files = new JsonFolder(folder);
    given = Stream.concat(databases.stream(), Stream.of(Glue.DEFAULT_DATABASE)).distinct().toList();
  }

  @Override
  public GetDatabaseResponse getDatabase(GetDatabaseRequest request) {
    return GetDatabaseResponse.builder().database(database(request.name())).build();
  }

  @Override
  public GetDatabasesResponse getDatabases(GetDatabasesRequest request) {
    Stream<String> made = files.all(Database.builder(), DATABASES).stream().map(Database::name);
    List<Database> all =
        Stream.concat(given.stream(), made).distinct().map(this::database).toList();
    return GetDatabasesResponse.builder().databaseList(all).build();
  }

  @Override
  public CreateDatabaseResponse createDatabase(CreateDatabaseRequest request) {
    files.create(request.databaseInput().toBuilder(), DATABASES, request.databaseInput().name());
    return CreateDatabaseResponse.builder().build();
  }

  @Override
  public UpdateDatabaseResponse updateDatabase(UpdateDatabaseRequest request) {
    files.write(request.databaseInput().toBuilder(), DATABASES, request.name());
    return UpdateDatabaseResponse.builder().build();
  }

  @Override
  public DeleteDatabaseResponse deleteDatabase(DeleteDatabaseRequest request) {
    Stream.of(DATABASES, TABLES, PARTITIONS, FUNCTIONS)
        .forEach(kind -> files.delete(kind, request.name()));
    return DeleteDatabaseResponse.builder().build();
  }

  @Override
  public GetTableResponse getTable(GetTableRequest request) {
    return GetTableResponse.builder()
        .table(files.read(Table.builder(), TABLES, request.databaseName(), request.name()))
        .build();
  }

  @Override
  public GetTablesResponse getTables(GetTablesRequest request) {
    return GetTablesResponse.builder()
        .tableList(files.all(Table.builder(), TABLES, request.databaseName()))
        .build();
  }

  @Override
  public CreateTableResponse createTable(CreateTableRequest request) {
    String database = database(request.databaseName()).name();
    files.create(
        entry(database, request.tableInput(), Instant.now(), 0),
        TABLES,
        database,
        request.tableInput().name());
    return CreateTableResponse.builder().build();
  }

  @Override
  public UpdateTableResponse updateTable(UpdateTableRequest request) {
    String[] key = {TABLES, request.databaseName(), request.tableInput().name()};
    files.locked(
        () -> {
          Table old = files.read(Table.builder(), key);
          if (request.versionId() != null && !request.versionId().equals(old.versionId())) {
            throw ConcurrentModificationException.builder()
                .message("Another job changed the table.")
                .build();
          }
          long version = Long.parseLong(old.versionId()) + 1;
          files.write(
              entry(request.databaseName(), request.tableInput(), old.createTime(), version), key);
        });
    return UpdateTableResponse.builder().build();
  }

  @Override
  public DeleteTableResponse deleteTable(DeleteTableRequest request) {
    Stream.of(TABLES, PARTITIONS)
        .forEach(kind -> files.delete(kind, request.databaseName(), request.name()));
    return DeleteTableResponse.builder().build();
  }

  @Override
  public GetPartitionResponse getPartition(GetPartitionRequest request) {
    String[] key =
        partition(request.databaseName(), request.tableName(), request.partitionValues());
    return GetPartitionResponse.builder().partition(files.read(Partition.builder(), key)).build();
  }

  @Override
  public GetPartitionsResponse getPartitions(GetPartitionsRequest request) {
    return GetPartitionsResponse.builder()
        .partitions(
            files.all(Partition.builder(), PARTITIONS, request.databaseName(), request.tableName()))
        .build();
  }

  @Override
  public BatchGetPartitionResponse batchGetPartition(BatchGetPartitionRequest request) {
    Stream<String[]> keys =
        request.partitionsToGet().stream()
            .map(each -> partition(request.databaseName(), request.tableName(), each.values()));
    return BatchGetPartitionResponse.builder()
        .partitions(
            keys.filter(files::has).map(key -> files.read(Partition.builder(), key)).toList())
        .build();
  }

  @Override
  public BatchCreatePartitionResponse batchCreatePartition(BatchCreatePartitionRequest request) {
    for (PartitionInput input : request.partitionInputList()) {
      files.write(
          input.toBuilder(),
          partition(request.databaseName(), request.tableName(), input.values()));
    }
    return BatchCreatePartitionResponse.builder().build();
  }

  @Override
  public UpdatePartitionResponse updatePartition(UpdatePartitionRequest request) {
    files.write(
        request.partitionInput().toBuilder(),
        partition(request.databaseName(), request.tableName(), request.partitionValueList()));
    return UpdatePartitionResponse.builder().build();
  }

  @Override
  public BatchDeletePartitionResponse batchDeletePartition(BatchDeletePartitionRequest request) {
    request
        .partitionsToDelete()
        .forEach(
            each ->
                files.delete(
                    partition(request.databaseName(), request.tableName(), each.values())));
    return BatchDeletePartitionResponse.builder().build();
  }

  @Override
  public GetUserDefinedFunctionResponse getUserDefinedFunction(
      GetUserDefinedFunctionRequest request) {
    UserDefinedFunction function =
        files.read(
            UserDefinedFunction.builder(),
            FUNCTIONS,
            request.databaseName(),
            request.functionName());
    return GetUserDefinedFunctionResponse.builder().userDefinedFunction(function).build();
  }

  @Override
  public GetUserDefinedFunctionsResponse getUserDefinedFunctions(
      GetUserDefinedFunctionsRequest request) {
    List<UserDefinedFunction> all =
        files.all(UserDefinedFunction.builder(), FUNCTIONS, request.databaseName());
    return GetUserDefinedFunctionsResponse.builder().userDefinedFunctions(all).build();
  }

  @Override
  public CreateUserDefinedFunctionResponse createUserDefinedFunction(
      CreateUserDefinedFunctionRequest request) {
    files.create(
        request.functionInput().toBuilder(),
        FUNCTIONS,
        request.databaseName(),
        request.functionInput().functionName());
    return CreateUserDefinedFunctionResponse.builder().build();
  }

  @Override
  public UpdateUserDefinedFunctionResponse updateUserDefinedFunction(
      UpdateUserDefinedFunctionRequest request) {
    files.write(
        request.functionInput().toBuilder(),
        FUNCTIONS,
        request.databaseName(),
        request.functionName());
    return UpdateUserDefinedFunctionResponse.builder().build();
  }

  @Override
  public DeleteUserDefinedFunctionResponse deleteUserDefinedFunction(
      DeleteUserDefinedFunctionRequest request) {
    files.delete(FUNCTIONS, request.databaseName(), request.functionName());
    return DeleteUserDefinedFunctionResponse.builder().build();
  }

  @Override
  public String serviceName() {
    return SERVICE_NAME;
  }

  @Override
  public void close() {}

  private Database database(String name) {
    if (given.contains(name) && !files.has(DATABASES, name)) {
      Path location = files.root().resolveSibling(DATABASES).resolve(name + ".db");
      return Database.builder()
          .name(name)
          .locationUri(new org.apache.hadoop.fs.Path(location.toUri()).toString())
          .build();
    }
    return files.read(Database.builder(), DATABASES, name);
  }

  private static Table.Builder entry(
      String database, TableInput input, Instant created, long version) {
    Table table = JsonFolder.convert(input.toBuilder(), Table.builder());
    return table.toBuilder()
        .databaseName(database)
        .createTime(created)
        .versionId(Long.toString(version));
  }

  private static String[] partition(String database, String table, List<String> values) {
    return new String[] {PARTITIONS, database, table, JsonFolder.digest(values)};
  }
}
