package sparkeks.glue;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.datatype.jsr310.JavaTimeModule;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URLEncoder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.io.FileUtils;
import software.amazon.awssdk.services.glue.model.AlreadyExistsException;
import software.amazon.awssdk.services.glue.model.EntityNotFoundException;
import software.amazon.awssdk.utils.builder.SdkBuilder;

/**
 * Keeps the SDK's objects in JSON files, which several processes may share. A key is a path without
 * its suffix.
 */
record JsonFolder(Path root) {
  private static final String SUFFIX = ".json";
  private static final ObjectMapper JSON =
      new ObjectMapper()
          .registerModule(new JavaTimeModule())
          .setDefaultPropertyInclusion(JsonInclude.Include.NON_NULL)
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  private interface Work {
    void run() throws IOException;
  }

  boolean has(String... key) {
    return Files.exists(file(key));
  }

  /** The builder says which type to read. */
  <T> T read(SdkBuilder<?, T> type, String... key) {
    if (!has(key)) {
      throw EntityNotFoundException.builder()
          .message(key[key.length - 1] + " does not exist.")
          .build();
    }
    return parse(type, file(key).toFile());
  }

  <T> List<T> all(SdkBuilder<?, T> type, String... key) {
    File[] files = path(key).toFile().listFiles((folder, name) -> name.endsWith(SUFFIX));
    List<T> found = new ArrayList<>();
    for (File file : files == null ? new File[0] : files) {
      found.add(parse(type, file));
    }
    return found;
  }

  void create(SdkBuilder<?, ?> value, String... key) {
    locked(
        () -> {
          if (has(key)) {
            throw AlreadyExistsException.builder()
                .message(key[key.length - 1] + " already exists.")
                .build();
          }
          write(value, key);
        });
  }

  void write(SdkBuilder<?, ?> value, String... key) {
    unchecked(
        () -> {
          Path draft =
              Files.createTempFile(Files.createDirectories(file(key).getParent()), null, null);
          JSON.writerWithDefaultPrettyPrinter().writeValue(draft.toFile(), value);
          Files.move(draft, file(key), StandardCopyOption.ATOMIC_MOVE);
        });
  }

  /** Deletes the object, and all whose keys begin with its key. */
  void delete(String... key) {
    unchecked(
        () -> {
          Files.deleteIfExists(file(key));
          FileUtils.deleteDirectory(path(key).toFile());
        });
  }

  void locked(Runnable work) {
    // A file lock keeps out other processes, but not other threads.
    synchronized (JsonFolder.class) {
      unchecked(
          () -> {
            Path lock = Files.createDirectories(root).resolve("lock");
            try (FileChannel channel =
                FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
              channel.lock();
              work.run();
            }
          });
    }
  }

  @SuppressWarnings("unchecked")
  static <T> T convert(SdkBuilder<?, ?> value, SdkBuilder<?, T> type) {
    return (T) JSON.convertValue(value, type.getClass()).build();
  }

  /** Returns a file name for values that may be long, or differ only in case. */
  static String digest(List<String> values) {
    return DigestUtils.sha256Hex(JSON.valueToTree(values).toString());
  }

  @SuppressWarnings("unchecked")
  private static <T> T parse(SdkBuilder<?, T> type, File file) {
    try {
      return (T) JSON.readValue(file, type.getClass()).build();
    } catch (IOException error) {
      throw new UncheckedIOException("sparkeks: cannot read " + file, error);
    }
  }

  private Path file(String... key) {
    Path path = path(key);
    return path.resolveSibling(path.getFileName() + SUFFIX);
  }

  private Path path(String... key) {
    Path path = root;
    for (String part : key) {
      path =
          path.resolve(
              URLEncoder.encode(part.toLowerCase(Locale.ROOT), StandardCharsets.UTF_8)
                  .replace(".", "%2E"));
    }
    return path;
  }

  private static void unchecked(Work work) {
    try {
      work.run();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
