package sparkeks.spark;

import java.io.FileNotFoundException;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Removes one write's staging folder from a parent that other writes may be using. */
final class StagingFolder {
  private static final Logger LOG = LoggerFactory.getLogger(StagingFolder.class);

  private StagingFolder() {}

  /** Never fails: readers skip such folders, and a retry would commit the same rows again. */
  static void remove(Path own, Configuration conf) {
    try {
      FileSystem store = own.getFileSystem(conf);
      store.delete(own, true);
      if (store.listStatus(own.getParent()).length == 0) {
        // Not recursive, since another write may have begun since the listing.
        store.delete(own.getParent(), false);
      }
    } catch (FileNotFoundException gone) {
      LOG.debug("Another write has removed {}", own.getParent());
    } catch (IOException error) {
      LOG.warn("Could not clean up {}: {}", own, error.toString());
    }
  }
}
