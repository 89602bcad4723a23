package sparkeks.formats;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.sql.Date;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.hive.common.type.HiveChar;
import org.apache.hadoop.hive.common.type.HiveDecimal;
import org.apache.hadoop.hive.common.type.HiveVarchar;
import org.apache.hadoop.hive.serde2.objectinspector.ListObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.MapObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.hive.serde2.typeinfo.BaseCharTypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.ListTypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.MapTypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.PrimitiveTypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.StructTypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfo;

/**
 * Converts between JSON and Hive's values. It follows the properties that Athena documents for the
 * OpenX SerDe: case.insensitive, dots.in.keys and mapping.COLUMN. A value that does not fit is an
 * error.
 */
final class JsonValues {
  private static final JsonNodeFactory NODES = JsonNodeFactory.instance;
  // A number of this many digits is in milliseconds, and a shorter one in seconds.
  private static final int MILLISECOND_DIGITS = 13;

  private final Map<String, String> mappings = new HashMap<>();
  private final boolean ignoresCase;
  private final boolean foldsMapKeys;
  private final boolean hasDots;

  JsonValues(Properties table) {
    ignoresCase = Boolean.parseBoolean(table.getProperty("case.insensitive", "true"));
    foldsMapKeys = ignoresCase && Boolean.parseBoolean(table.getProperty(JsonSerDe.FOLDS_MAP_KEYS));
    hasDots = Boolean.parseBoolean(table.getProperty("dots.in.keys"));
    for (String key : table.stringPropertyNames()) {
      if (key.startsWith("mapping.")) {
        mappings.put(
            key.substring("mapping.".length()).toLowerCase(Locale.ROOT), table.getProperty(key));
      }
    }
  }

  Object read(JsonNode node, TypeInfo type) {
    if (node == null || node.isNull()) {
      return null;
    }
    if (type instanceof PrimitiveTypeInfo primitive) {
      return primitive(node.isValueNode() ? node.asText() : node.toString(), primitive);
    }
    if (type instanceof ListTypeInfo list && node.isArray()) {
      List<Object> items = new ArrayList<>();
      node.forEach(item -> items.add(read(item, list.getListElementTypeInfo())));
      return items;
    }
    if (type instanceof MapTypeInfo map && node.isObject()) {
      Map<Object, Object> entries = new LinkedHashMap<>();
      for (Map.Entry<String, JsonNode> entry : node.properties()) {
        String key = foldsMapKeys ? entry.getKey().toLowerCase(Locale.ROOT) : entry.getKey();
        entries.put(
            read(NODES.textNode(key), map.getMapKeyTypeInfo()),
            read(entry.getValue(), map.getMapValueTypeInfo()));
      }
      return entries;
    }
    if (type instanceof StructTypeInfo struct && node.isObject()) {
      Map<String, JsonNode> byKey = new HashMap<>();
      node.properties().forEach(entry -> byKey.put(normal(entry.getKey()), entry.getValue()));
      List<Object> fields = new ArrayList<>();
      for (int at = 0; at < struct.getAllStructFieldNames().size(); at++) {
        fields.add(
            read(byKey.get(normal(key(struct, at))), struct.getAllStructFieldTypeInfos().get(at)));
      }
      return fields;
    }
    throw new IllegalArgumentException(
        "found a JSON " + node.getNodeType() + " in place of " + type);
  }

  JsonNode write(Object value, ObjectInspector inspector, TypeInfo type) {
    if (value == null) {
      return NODES.nullNode();
    }
    if (inspector instanceof ListObjectInspector list) {
      ArrayNode items = NODES.arrayNode();
      TypeInfo itemType = ((ListTypeInfo) type).getListElementTypeInfo();
      list.getList(value)
          .forEach(item -> items.add(write(item, list.getListElementObjectInspector(), itemType)));
      return items;
    }
    ObjectNode object = NODES.objectNode();
    if (inspector instanceof MapObjectInspector map) {
      MapTypeInfo types = (MapTypeInfo) type;
      map.getMap(value)
          .forEach(
              (key, item) ->
                  object.set(
                      write(key, map.getMapKeyObjectInspector(), types.getMapKeyTypeInfo())
                          .asText(),
                      write(item, map.getMapValueObjectInspector(), types.getMapValueTypeInfo())));
      return object;
    }
    if (inspector instanceof StructObjectInspector struct) {
      StructTypeInfo types = (StructTypeInfo) type;
      List<Object> fields = struct.getStructFieldsDataAsList(value);
      for (int at = 0; at < fields.size(); at++) {
        ObjectInspector field = struct.getAllStructFieldRefs().get(at).getFieldObjectInspector();
        object.set(
            key(types, at),
            write(fields.get(at), field, types.getAllStructFieldTypeInfos().get(at)));
      }
      return object;
    }
    Object plain = ((PrimitiveObjectInspector) inspector).getPrimitiveJavaObject(value);
    if (plain instanceof Boolean flag) {
      return NODES.booleanNode(flag);
    }
    if (plain instanceof byte[] bytes) {
      return NODES.binaryNode(bytes);
    }
    boolean isNumber =
        plain instanceof HiveDecimal
            || (plain instanceof Number number && Double.isFinite(number.doubleValue()));
    return isNumber
        ? NODES.numberNode(new BigDecimal(plain.toString()))
        : NODES.textNode(plain.toString());
  }

  private String key(StructTypeInfo struct, int at) {
    String name = struct.getAllStructFieldNames().get(at);
    return mappings.getOrDefault(name.toLowerCase(Locale.ROOT), name);
  }

  private String normal(String key) {
    String cased = ignoresCase ? key.toLowerCase(Locale.ROOT) : key;
    return hasDots ? cased.replace('.', '_') : cased;
  }

  private static Object primitive(String text, PrimitiveTypeInfo type) {
    return switch (type.getPrimitiveCategory()) {
      case STRING -> text;
      case VARCHAR -> new HiveVarchar(text, ((BaseCharTypeInfo) type).getLength());
      case CHAR -> new HiveChar(text, ((BaseCharTypeInfo) type).getLength());
      case BOOLEAN -> bool(text);
      case BYTE -> new BigDecimal(text).byteValueExact();
      case SHORT -> new BigDecimal(text).shortValueExact();
      case INT -> new BigDecimal(text).intValueExact();
      case LONG -> new BigDecimal(text).longValueExact();
      case FLOAT -> Float.valueOf(text);
      case DOUBLE -> Double.valueOf(text);
      case DECIMAL -> HiveDecimal.create(new BigDecimal(text));
      case DATE -> Date.valueOf(text);
      case TIMESTAMP -> timestamp(text);
      case BINARY -> Base64.getDecoder().decode(text);
      default -> throw new IllegalArgumentException("JSON has no " + type);
    };
  }

  private static Boolean bool(String text) {
    if (!text.equalsIgnoreCase("true") && !text.equalsIgnoreCase("false")) {
      throw new IllegalArgumentException("found another value in place of a boolean");
    }
    return Boolean.valueOf(text);
  }

  private static Timestamp timestamp(String text) {
    if (text.matches("[0-9]{" + MILLISECOND_DIGITS + "}")) {
      return new Timestamp(Long.parseLong(text));
    }
    if (text.matches("[0-9]{1,11}(\\.[0-9]+)?")) {
      BigDecimal seconds = new BigDecimal(text);
      return Timestamp.from(
          Instant.ofEpochSecond(
              seconds.longValue(),
              seconds.remainder(BigDecimal.ONE).movePointRight(9).longValue()));
    }
    if (text.matches(".*:.*(Z|[+-][0-9]{2}:[0-9]{2})")) {
      return Timestamp.from(OffsetDateTime.parse(text.replace(' ', 'T')).toInstant());
    }
    return Timestamp.valueOf(text.replace('T', ' '));
  }
}
