package sparkeks.glue;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import javax.jdo.JDOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import software.amazon.awssdk.services.glue.GlueClient;
import software.amazon.awssdk.services.glue.model.AccessDeniedException;
import software.amazon.awssdk.services.glue.model.BatchCreatePartitionRequest;
import software.amazon.awssdk.services.glue.model.BatchCreatePartitionResponse;
import software.amazon.awssdk.services.glue.model.Column;
import software.amazon.awssdk.services.glue.model.PartitionError;
import software.amazon.awssdk.services.glue.model.TableInput;

/** The store against a Glue that fails as AWS's API reference says that it may. */
class StoreTest {
  private final Store store = new Store();
  private final List<String> calls = new ArrayList<>();
  // Each of these answers the next call of its operation, in place of Glue.
  private final Map<String, Function<Object, Object>> once = new HashMap<>();
  private GlueClient glue;

  @BeforeEach
  void connect(@TempDir Path folder) {
    glue = new FolderGlue(folder, List.of("team"));
    GlueClient client =
        (GlueClient)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {GlueClient.class},
                (proxy, method, arguments) -> {
                  if (arguments[0] instanceof Consumer) {
                    return InvocationHandler.invokeDefault(proxy, method, arguments);
                  }
                  calls.add(method.getName());
                  if (once.containsKey(method.getName())) {
                    return once.remove(method.getName()).apply(arguments[0]);
                  }
                  try {
                    return method.invoke(glue, arguments);
                  } catch (InvocationTargetException wrapper) {
                    throw wrapper.getCause();
                  }
                });
    store.connect(new Configuration(), new Glue(client, List.of("team")));
    glue.createTable(create -> create.databaseName("team").tableInput(days(Map.of())));
    store.addPartitions("team", "days", List.of(day("a"), day("b")));
    calls.clear();
  }

  @Test
  void anUpdateKeepsWhatAnotherJobChangedMeanwhile() {
    store.openTransaction();
    Table table = store.getTable("team", "days");
    glue.updateTable(update -> update.databaseName("team").tableInput(days(Map.of("theirs", "1"))));
    table.putToParameters("ours", "2");
    store.alterTable("team", "days", table);
    store.commitTransaction();

    var entry = glue.getTable(get -> get.databaseName("team").name("days")).table();
    assertEquals(Map.of("theirs", "1", "ours", "2"), entry.parameters());
    assertEquals("from a crawler", entry.description());
  }

  @Test
  void theThrottledItemsOfABatchAreSentAgain() {
    once.put("batchCreatePartition", request -> failing(request, "ThrottlingException"));
    store.addPartitions("team", "days", List.of(day("c")));
    assertEquals(List.of("day=a", "day=b", "day=c"), names("days"));
  }

  @Test
  void anotherErrorOfAnItemIsNotLost() {
    once.put(
        "batchCreatePartition",
        request -> failing(request, "ResourceNumberLimitExceededException"));
    RuntimeException error =
        assertThrows(IllegalStateException.class, () -> store.addPartition(day("c")));
    assertTrue(error.getMessage().contains("ResourceNumberLimitExceededException"));
  }

  @Test
  void aRenameThatFailsLeavesTheOldTableAsItWas() {
    once.put("batchCreatePartition", request -> failing(request, "InvalidInputException"));
    store.openTransaction();
    Table table = store.getTable("team", "days");
    Partition moved = day("a");
    moved.getSd().setLocation("s3://bucket/nights/a");
    store.alterPartition("team", "days", List.of("a"), moved);
    table.setTableName("nights");
    assertThrows(IllegalStateException.class, () -> store.alterTable("team", "days", table));

    assertNull(store.getTable("team", "nights"));
    List<Partition> left = store.getPartitionsWithAuth("team", "days", (short) -1, null, null);
    assertEquals(
        List.of("s3://bucket/days/a", "s3://bucket/days/b"),
        left.stream().map(each -> each.getSd().getLocation()).toList());
  }

  @Test
  void aDeniedDropKeepsThePartitions() throws Exception {
    once.put("deleteTable", StoreTest::deny);
    store.openTransaction();
    store.dropPartitions("team", "days", List.of("day=a", "day=b"));
    assertEquals(List.of(), store.getPartitions("team", "days", 300));
    store.dropTable("team", "days");
    assertThrows(RuntimeException.class, store::commitTransaction);
    assertEquals(List.of("day=a", "day=b"), names("days"));
  }

  @Test
  void aTableThatAnotherJobJustCreatedMakesHiveLookAgain() {
    Table table = store.getTable("team", "days");
    assertThrows(JDOException.class, () -> store.createTable(table));
  }

  @Test
  void manyQuestionsAboutPartitionsTakeFewCalls() {
    store.openTransaction();
    long existing =
        IntStream.range(0, 300)
            .filter(
                day ->
                    store.doesPartitionExist("team", "days", List.of(day == 200 ? "a" : "" + day)))
            .count();
    assertEquals(1, existing);
    assertTrue(calls.size() < 15, calls.toString());
  }

  @Test
  void namesThatIamWouldDenyAreAnsweredWithoutGlue() throws Exception {
    assertEquals("default", store.getDatabase("default").getName());
    assertThrows(NoSuchObjectException.class, () -> store.getDatabase("global_temp"));
    assertNull(store.getTable("delta", "s3://bucket/folder"));
    assertEquals(List.of(), calls);
  }

  @Test
  void aDenialNamesTheSettings() {
    once.put("getDatabase", StoreTest::deny);
    String message =
        assertThrows(RuntimeException.class, () -> store.getDatabase("gold")).getMessage();
    assertTrue(message.contains("`ownDatabases`") && message.contains("`databases`"), message);
  }

  @Test
  void aMethodThatIsLeftOutFailsWithItsName() {
    RuntimeException error =
        assertThrows(UnsupportedOperationException.class, () -> store.listRoleNames());
    assertTrue(error.getMessage().contains("listRoleNames"), error.getMessage());
  }

  private List<String> names(String table) {
    return store.listPartitionNames("team", table, (short) -1);
  }

  private static Object deny(Object request) {
    throw AccessDeniedException.builder().message("not authorized").build();
  }

  private static Object failing(Object request, String code) {
    List<String> values =
        ((BatchCreatePartitionRequest) request).partitionInputList().get(0).values();
    PartitionError error =
        PartitionError.builder()
            .partitionValues(values)
            .errorDetail(detail -> detail.errorCode(code))
            .build();
    return BatchCreatePartitionResponse.builder().errors(error).build();
  }

  private static TableInput days(Map<String, String> parameters) {
    return TableInput.builder()
        .name("days")
        .description("from a crawler")
        .parameters(parameters)
        .partitionKeys(Column.builder().name("day").type("string").build())
        .storageDescriptor(
            storage ->
                storage
                    .location("s3://bucket/days")
                    .columns(Column.builder().name("id").type("int").build())
                    .inputFormat("org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"))
        .build();
  }

  private Partition day(String day) {
    Partition partition =
        new Partition(
            List.of(day), "team", "days", 0, 0, store.getTable("team", "days").getSd(), Map.of());
    partition.getSd().setLocation("s3://bucket/days/" + day);
    return partition;
  }
}
