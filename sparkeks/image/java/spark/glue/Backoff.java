package sparkeks.glue;

import java.time.Duration;
import software.amazon.awssdk.retries.api.BackoffStrategy;

/**
 * Waits between attempts at what the SDK does not retry itself: conflicts, and items of a batch.
 */
final class Backoff {
  private static final int ATTEMPTS = 12;
  private static final BackoffStrategy DELAYS =
      BackoffStrategy.exponentialDelay(Duration.ofMillis(50), Duration.ofSeconds(10));

  private int attempt = 1;

  void waitOrThrow(RuntimeException failure) {
    if (++attempt > ATTEMPTS) {
      throw failure;
    }
    try {
      Thread.sleep(DELAYS.computeDelay(attempt).toMillis());
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      throw failure;
    }
  }
}
