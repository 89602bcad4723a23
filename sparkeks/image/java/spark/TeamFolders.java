package sparkeks.spark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Refuses to replace a folder that holds a team's tables, code or event logs. A path such as {@code
 * data + "/" + name} is one when the name is empty.
 *
 * <p>A stack's bucket is known by the event-log folder that the stack creates for each team, so no
 * setting of a job can turn this off by accident.
 */
final class TeamFolders {
  private static final Pattern SHARED =
      Pattern.compile(
          "(/teams(/(?<team>[^/]+)"
              + "(/code|/event-logs|/data(/(tables|databases|warehouse)(/[^/]+\\.db)?)?)?)?)?/?");

  private TeamFolders() {}

  static void refuseOverwrite(Path folder, Configuration conf) {
    if (isShared(folder, conf)) {
      throw new IllegalArgumentException(
          "sparkeks: "
              + folder
              + " holds the team's tables, code or event logs, so it cannot be overwritten, deleted"
              + " or used as a table. Use a folder of its own under ${sparkeks.data}.");
    }
  }

  /** Hive stages a write in TARGET/.hive-staging_ID/-ext-10000, and then clears TARGET itself. */
  static void refuseHiveWrite(Path output, Configuration conf) {
    Path staging = output.getParent();
    if (staging != null && staging.getName().startsWith(".hive-staging")) {
      refuseOverwrite(staging.getParent(), conf);
    }
  }

  private static boolean isShared(Path folder, Configuration conf) {
    String scheme = folder.toUri().getScheme();
    Matcher shared = SHARED.matcher(folder.toUri().getPath());
    if (scheme == null || !scheme.startsWith("s3") || !shared.matches()) {
      return false;
    }
    try {
      FileSystem store = folder.getFileSystem(conf);
      if (shared.group("team") != null) {
        return store.exists(new Path("/teams/" + shared.group("team") + "/event-logs"));
      }
      FileStatus[] logs = store.globStatus(new Path("/teams/*/event-logs"));
      return logs != null && logs.length > 0;
    } catch (AccessDeniedException denied) {
      // A team can always read its own event logs, so this is some other bucket's layout.
      return false;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
