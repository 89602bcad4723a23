package sparkeks.glue;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.hadoop.hive.metastore.api.Function;
import org.apache.hadoop.hive.metastore.api.FunctionType;
import org.apache.hadoop.hive.metastore.api.PrincipalType;
import org.apache.hadoop.hive.metastore.api.ResourceType;
import org.apache.hadoop.hive.metastore.api.ResourceUri;
import software.amazon.awssdk.services.glue.model.GetUserDefinedFunctionsResponse;
import software.amazon.awssdk.services.glue.model.UserDefinedFunction;
import software.amazon.awssdk.services.glue.model.UserDefinedFunctionInput;

/** Glue's user-defined functions as Hive's. */
record Functions(Glue glue) {
  // Spark 4 stores a SQL function's definition in URIs that are longer than Glue's 1,024
  // characters.
  private static final int URI_PART = 1000;
  private static final String CONTINUED = "sparkeks:continued:";

  Optional<Function> get(String database, String name) {
    if (!glue.mayExist(database)) {
      return Optional.empty();
    }
    return glue.find(
            database,
            client ->
                client
                    .getUserDefinedFunction(get -> get.databaseName(database).functionName(name))
                    .userDefinedFunction())
        .map(entry -> toHive(database, entry));
  }

  List<String> names(String database, String pattern) {
    List<UserDefinedFunction> entries =
        glue.list(
            database,
            (client, token) ->
                client.getUserDefinedFunctions(
                    get -> get.databaseName(database).pattern(".*").nextToken(token)),
            GetUserDefinedFunctionsResponse::userDefinedFunctions,
            GetUserDefinedFunctionsResponse::nextToken);
    return Listing.matching(entries.stream().map(UserDefinedFunction::functionName), pattern);
  }

  void create(String database, Function function) {
    glue.run(
        database,
        client ->
            client.createUserDefinedFunction(
                create -> create.databaseName(database).functionInput(toGlue(function))));
  }

  void update(String database, String name, Function function) {
    glue.run(
        database,
        client ->
            client.updateUserDefinedFunction(
                update ->
                    update
                        .databaseName(database)
                        .functionName(name)
                        .functionInput(toGlue(function))));
  }

  void drop(String database, String name) {
    glue.find(
        database,
        client ->
            client.deleteUserDefinedFunction(
                delete -> delete.databaseName(database).functionName(name)));
  }

  private static Function toHive(String database, UserDefinedFunction entry) {
    List<ResourceUri> resources = new ArrayList<>();
    for (var resource : entry.resourceUris()) {
      if (resource.uri().startsWith(CONTINUED)) {
        ResourceUri start = resources.get(resources.size() - 1);
        start.setUri(start.getUri() + resource.uri().substring(CONTINUED.length()));
      } else {
        resources.add(
            new ResourceUri(ResourceType.valueOf(resource.resourceTypeAsString()), resource.uri()));
      }
    }
    int created = entry.createTime() == null ? 0 : (int) entry.createTime().getEpochSecond();
    return new Function(
        entry.functionName(),
        database,
        entry.className(),
        entry.ownerName(),
        PrincipalType.USER,
        created,
        FunctionType.JAVA,
        resources);
  }

  private static UserDefinedFunctionInput toGlue(Function function) {
    List<software.amazon.awssdk.services.glue.model.ResourceUri> resources = new ArrayList<>();
    for (ResourceUri resource :
        function.isSetResourceUris() ? function.getResourceUris() : List.<ResourceUri>of()) {
      String mark = "";
      for (List<Integer> part :
          Listing.batches(resource.getUri().codePoints().boxed().toList(), URI_PART)) {
        StringBuilder uri = new StringBuilder(mark);
        part.forEach(uri::appendCodePoint);
        resources.add(
            software.amazon.awssdk.services.glue.model.ResourceUri.builder()
                .resourceType(resource.getResourceType().name())
                .uri(uri.toString())
                .build());
        mark = CONTINUED;
      }
    }
    return UserDefinedFunctionInput.builder()
        .functionName(function.getFunctionName().toLowerCase(Locale.ROOT))
        .className(function.getClassName())
        .ownerName(Entries.isBlank(function.getOwnerName()) ? null : function.getOwnerName())
        .ownerType(PrincipalType.USER.name())
        .resourceUris(resources)
        .build();
  }
}
