package sparkeks.formats;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.util.Arrays;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.serde2.AbstractSerDe;
import org.apache.hadoop.hive.serde2.SerDeException;
import org.apache.hadoop.hive.serde2.SerDeStats;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoFactory;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;

/**
 * Reads and writes one JSON object on each line, in place of the SerDes that crawlers and Athena
 * name. Those are published only for other versions of Hive, or need a Jackson that Spark 4 lacks.
 */
public class JsonSerDe extends AbstractSerDe {
  /**
   * OpenX's SerDe lowers the keys of a map as it does those of a struct, and HCatalog's does not.
   */
  public static final String FOLDS_MAP_KEYS = "sparkeks.json.foldsMapKeys";

  private static final ObjectMapper JSON =
      JsonMapper.builder()
          .enable(
              DeserializationFeature.FAIL_ON_TRAILING_TOKENS,
              DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
          .build();

  private TypeInfo row;
  private JsonValues values;
  private boolean ignoresMalformed;

  @Override
  public void initialize(Configuration conf, Properties table) {
    row =
        TypeInfoFactory.getStructTypeInfo(
            Arrays.asList(table.getProperty("columns").split(",")),
            TypeInfoUtils.getTypeInfosFromTypeString(table.getProperty("columns.types")));
    values = new JsonValues(table);
    ignoresMalformed = Boolean.parseBoolean(table.getProperty("ignore.malformed.json"));
  }

  @Override
  public ObjectInspector getObjectInspector() {
    return TypeInfoUtils.getStandardJavaObjectInspectorFromTypeInfo(row);
  }

  @Override
  public Object deserialize(Writable line) throws SerDeException {
    JsonNode object = null;
    try {
      object = JSON.readTree(line.toString());
    } catch (JsonProcessingException error) {
      if (!ignoresMalformed) {
        throw new SerDeException(
            "sparkeks: a line of the table is not JSON: " + error.getOriginalMessage());
      }
    }
    if (object == null || object.isMissingNode() || (ignoresMalformed && !object.isObject())) {
      object = JSON.createObjectNode();
    }
    try {
      return values.read(object, row);
    } catch (RuntimeException error) {
      throw new SerDeException(
          "sparkeks: a line of the table does not fit its columns: " + error.getMessage(), error);
    }
  }

  @Override
  public Writable serialize(Object value, ObjectInspector inspector) {
    return new Text(values.write(value, inspector, row).toString());
  }

  @Override
  public Class<? extends Writable> getSerializedClass() {
    return Text.class;
  }

  @Override
  public SerDeStats getSerDeStats() {
    return null;
  }
}
