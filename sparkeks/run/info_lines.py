"""Takes Spark's INFO lines out of a driver's log, and leaves the job's own output."""

import re

# This matches both Spark's plain layout and its JSON layout, and captures the logger's name.
_INFO = re.compile(rb'\d\d/\d\d/\d\d [\d:]{8} INFO ([^:\s]*)|\{"ts":"[^"]*","level":"INFO"(?:.*"logger":"([^"]*)")?')
# For each scan of a table, these loggers write a message of several lines, which ends with a blank line.
_LONG_MESSAGE = re.compile(rb" INFO (V2ScanRelationPushDown|\w*RowLevelOperation\w*|PreparedDeltaFileIndex): $")
_MOST_LINES = 12


class InfoFilter:
    def __init__(self) -> None:
        self._left = 0  # the most lines that the current message may still have

    def without(self, lines: bytes, main_class: str | None) -> bytes:
        """Return the lines without Spark's INFO lines. Those that a JVM job's main class logs are kept."""
        own = (main_class or "").rpartition(".")[2].encode()
        return b"".join(line for line in lines.splitlines(keepends=True) if self._stays(line, own))

    def _stays(self, line: bytes, own: bytes) -> bool:
        if info := _INFO.match(line):
            self._left = _MOST_LINES if _LONG_MESSAGE.search(line) else 0
            logger = (info[1] or info[2] or b"").rstrip(b"$")
            return bool(own) and logger == own
        if self._left:
            self._left = self._left - 1 if line.strip() else 0
            return False
        return True
