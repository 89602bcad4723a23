package sparkeks.glue;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import software.amazon.awssdk.services.glue.model.BatchGetPartitionResponse;
import software.amazon.awssdk.services.glue.model.GetPartitionsResponse;
import software.amazon.awssdk.services.glue.model.GlueException;
import software.amazon.awssdk.services.glue.model.Partition;
import software.amazon.awssdk.services.glue.model.PartitionError;
import software.amazon.awssdk.services.glue.model.PartitionInput;
import software.amazon.awssdk.services.glue.model.PartitionValueList;

/** Reads and writes one table's partitions in Glue, within the limits of its API reference. */
record Partitions(Glue glue, TableName table) {
  private static final Logger LOG = LoggerFactory.getLogger(Partitions.class);
  private static final int PAGE = 1000;
  private static final int GET_BATCH = 1000;
  private static final int CREATE_BATCH = 100;
  private static final int DELETE_BATCH = 25;
  private static final Set<String> BAD_EXPRESSION =
      Set.of("InvalidInputException", "InvalidStateException");
  private static final Set<String> TRANSIENT =
      Set.of(
          "ThrottlingException",
          "InternalServiceException",
          "OperationTimeoutException",
          "ConcurrentModificationException");

  Optional<Partition> get(List<String> values) {
    return glue.find(
        table.database(),
        client ->
            client
                .getPartition(
                    get ->
                        get.databaseName(table.database())
                            .tableName(table.table())
                            .partitionValues(values))
                .partition());
  }

  List<Partition> getAll(List<List<String>> values) {
    List<Partition> found = new ArrayList<>();
    for (List<List<String>> batch : Listing.batches(values, GET_BATCH)) {
      Backoff backoff = new Backoff();
      List<PartitionValueList> wanted = keys(batch);
      while (!wanted.isEmpty()) {
        List<PartitionValueList> asked = wanted;
        BatchGetPartitionResponse response =
            glue.get(
                table.database(),
                client ->
                    client.batchGetPartition(
                        get ->
                            get.databaseName(table.database())
                                .tableName(table.table())
                                .partitionsToGet(asked)));
        found.addAll(response.partitions());
        wanted = response.unprocessedKeys();
        if (wanted.size() == asked.size()) {
          backoff.waitOrThrow(
              new IllegalStateException("sparkeks: Glue returns no partitions of " + table + "."));
        }
      }
    }
    return found;
  }

  /**
   * Returns at least the partitions that match. Glue cannot compare a null partition with a number
   * or a date.
   */
  List<Partition> list(String expression) {
    try {
      return Listing.all(
          token -> page(expression, token),
          GetPartitionsResponse::partitions,
          GetPartitionsResponse::nextToken);
    } catch (GlueException error) {
      if (expression == null
          || error.awsErrorDetails() == null
          || !BAD_EXPRESSION.contains(error.awsErrorDetails().errorCode())) {
        throw error;
      }
      LOG.warn(
          "Listing all partitions of {}, because Glue refused the filter {}: {}",
          table,
          expression,
          error.getMessage());
      return list(null);
    }
  }

  GetPartitionsResponse page(String expression, String token) {
    return glue.get(
        table.database(),
        client ->
            client.getPartitions(
                get ->
                    get.databaseName(table.database())
                        .tableName(table.table())
                        .expression(expression)
                        .maxResults(PAGE)
                        .nextToken(token)));
  }

  /**
   * Hive has checked that the partitions are new, so one that exists came from a job that ran at
   * the same time.
   */
  void create(List<PartitionInput> partitions) {
    inBatches(
        partitions,
        CREATE_BATCH,
        PartitionInput::values,
        "AlreadyExistsException",
        batch ->
            glue.get(
                table.database(),
                client ->
                    client
                        .batchCreatePartition(
                            create ->
                                create
                                    .databaseName(table.database())
                                    .tableName(table.table())
                                    .partitionInputList(batch))
                        .errors()));
  }

  void delete(List<List<String>> values) {
    inBatches(
        values,
        DELETE_BATCH,
        Function.identity(),
        "EntityNotFoundException",
        batch ->
            glue.get(
                table.database(),
                client ->
                    client
                        .batchDeletePartition(
                            delete ->
                                delete
                                    .databaseName(table.database())
                                    .tableName(table.table())
                                    .partitionsToDelete(keys(batch)))
                        .errors()));
  }

  /** UpdatePartition cannot change a partition's values. */
  void update(List<String> values, PartitionInput partition) {
    if (!values.equals(partition.values())) {
      create(List.of(partition));
      delete(List.of(values));
      return;
    }
    glue.run(
        table.database(),
        client ->
            client.updatePartition(
                update ->
                    update
                        .databaseName(table.database())
                        .tableName(table.table())
                        .partitionValueList(values)
                        .partitionInput(partition)));
  }

  /** A batch call succeeds even if its items fail, so this sends those again. */
  private <T> void inBatches(
      List<T> items,
      int size,
      Function<T, List<String>> values,
      String harmless,
      Function<List<T>, List<PartitionError>> send) {
    for (List<T> batch : Listing.batches(items, size)) {
      Backoff backoff = new Backoff();
      List<T> left = batch;
      while (true) {
        List<PartitionError> errors =
            send.apply(left).stream()
                .filter(error -> !harmless.equals(error.errorDetail().errorCode()))
                .toList();
        if (errors.isEmpty()) {
          break;
        }
        for (PartitionError error : errors) {
          if (!TRANSIENT.contains(error.errorDetail().errorCode())) {
            throw failure(error);
          }
        }
        backoff.waitOrThrow(failure(errors.get(0)));
        List<List<String>> failed = errors.stream().map(PartitionError::partitionValues).toList();
        left = left.stream().filter(item -> failed.contains(values.apply(item))).toList();
      }
    }
  }

  private RuntimeException failure(PartitionError error) {
    return new IllegalStateException(
        "sparkeks: Glue could not change the partition "
            + error.partitionValues()
            + " of "
            + table
            + ": "
            + error.errorDetail().errorCode()
            + ": "
            + error.errorDetail().errorMessage());
  }

  private static List<PartitionValueList> keys(List<List<String>> values) {
    return values.stream().map(each -> PartitionValueList.builder().values(each).build()).toList();
  }
}
