"""One message of a log, read as a chain of exceptions: its root, the signs in it, and the user's last frame."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sparkeks.base.findings import Cause
from sparkeks.doctor.causes import FRAME_MARK, FRAMED_SIGNS, Sign, code, recognise
from sparkeks.doctor.causes.libraries import CLASS_MISSING
from sparkeks.doctor.causes.running import HEAP_FULL
from sparkeks.doctor.frames import JvmFrame, Place, call_site, in_own_code, jvm_frame, python_frame
from sparkeks.doctor.hits import QUOTE_CHARS, Hit, Weight, quote
from sparkeks.doctor.lines import Line

TRACEBACK = "Traceback (most recent call last)"
_LINE_CHARS = 4000
_MAX_LINKS = 30
_MAX_FRAMES = 24

_JVM_EXCEPTION = re.compile(
    r"(?<![^\s:(\[])(?:[A-Za-z_][\w$]{0,80}\.){1,14}[\w$]{0,80}(?:Exception|Error|OOM|Throwable)(?=:|\s*$)"
)
# Without a traceback above it, as a notebook or a truncated log shows it. A bare error class is what `print(e)` gives.
_PYTHON_EXCEPTION = re.compile(r"\s*(?:[A-Z]\w{0,80})?(?:Error|Exception): |\[[A-Z]+_[A-Z_.]{3,120}\] .*SQLSTATE")
_TRACEBACK_END = re.compile(r"(?:[\w<>]{1,80}\.){0,14}_?(?:[A-Z]\w{0,80}|\w{0,20}error|timeout)(?::|\s*$)")
_NAMED_ERROR = re.compile(r"(?<!\S)[\w.]{0,200}(?:Error|Exception)(?::|\s*$)")
_ERROR_CLASS = re.compile(r"(?:^|: )\[[A-Z]+_[A-Z0-9_.]{3,120}\] |AnalysisException|ParseException")
_JOINS = ("The above exception was the direct cause", "During handling of the above exception")
_WORKER = ("An exception was thrown from", "PythonException")
_TOP_FRAMES = ("<module>", "_run_module_as_main", "")
_IN_TASK = re.compile(r"Lost task \d|Exception in task \d")

# These only carry the real exception, which follows them.
_WRAPPERS = (
    "Py4JJavaError",
    "PythonException",
    "SparkUserAppException",
    "Exception thrown in awaitResult",
    "Job aborted",
    "InvocationTargetException",
    "AirflowException",
    "CalledProcessError",
)
# A healthy application logs these as it shuts down or cancels tasks.
SHUTDOWN_NOISE = (
    "InterruptedException",
    "InterruptedIOException",
    "RpcEnvStoppedException",
    "RejectedExecutionException",
    "ClosedChannelException",
    "ClosedByInterruptException",
    "WatcherException",
    "Could not find CoarseGrainedScheduler",
    "TaskKilled",
    "RECEIVED SIGNAL TERM",
    "disassociated! Shutting down",
)
# What a cause means when a task reports it, so that the driver is known to be fine.
_IN_EXECUTORS = {
    CLASS_MISSING: replace(
        CLASS_MISSING,
        message="a Java class is not on the executors' class path",
        fix="add its jar with --jars or --packages, which reach the executors too, unlike --driver-class-path; "
        "give the driver and the executors the same image",
    ),
    HEAP_FULL: replace(
        HEAP_FULL,
        message="an executor ran out of heap memory",
        fix="raise --memory, give each executor fewer --cores, or use more partitions (spark.sql.shuffle.partitions)",
    ),
}


@dataclass
class Link:
    """One exception of a chain."""

    number: int
    text: str
    python: bool = False  # whether it ends a Python traceback
    in_worker: bool = False
    python_place: Place | None = None
    top: list[JvmFrame] = field(default_factory=list)
    outside_spark: list[JvmFrame] = field(default_factory=list)
    signs: list[Hit] = field(default_factory=list)

    @property
    def wraps(self) -> bool:
        return any(name in self.text[:200] for name in _WRAPPERS)


class Trace:
    """Parses one log message, line by line. Its memory is bounded, however long the message is."""

    def __init__(self, file: str, head: Line, weight: Weight) -> None:
        self.file, self.head, self.weight = file, head, weight
        self.in_task = False
        self.has_frames = False
        # Whether a Python traceback starts at the top of the script, as that of an uncaught exception does.
        self.from_top = False
        self._links: list[Link] = []  # from the outermost exception to the root
        # The text before the first exception can have signs too.
        self._current = self._preamble = Link(head.number, head.text)
        self.in_traceback = self._in_worker = self._suppressed = False
        self._indent: int | None = None
        self._python_place: Place | None = None
        self._call_site: Place | None = None
        self._main_package: str | None = None
        self._join: str | None = None
        self._previous = ""

    @property
    def thrown(self) -> bool:
        return bool(self._links) or self.in_traceback

    def has(self, exception: str) -> bool:
        return any(exception in link.text for link in self._links)

    def continues_with(self, text: str) -> bool:
        """Return whether a line without a level belongs to this trace, as opposed to starting another exception."""
        if TRACEBACK in text:
            if any(sign in self._previous for sign in (*_JOINS, _WORKER[0])):
                return True
            # The JVM reports a Python worker's traceback as the message of an exception.
            return "PythonException" in text and self.continues_with(text.partition(TRACEBACK)[0])
        if self.in_traceback or "Caused by: " in text or "Suppressed: " in text or not starts_exception(text):
            return True
        if _PYTHON_EXCEPTION.match(text) or "Py4JJavaError" in text:
            return self._current is not self._preamble and not self._current.top
        return not self._current.top

    def add(self, line: Line, signs: list[Sign]) -> None:
        text = line.text[:_LINE_CHARS]
        if frame := jvm_frame(text):
            self._add_jvm_frame(frame)
        elif place := python_frame(text):
            self._add_python_frame(place, text)
        elif not self._is_source(text):
            self._add_text(line, text, signs)
            self._previous = text

    def _add_jvm_frame(self, frame: JvmFrame) -> None:
        self.has_frames, self.in_traceback = True, False
        self._main_package = frame.main_package or self._main_package
        if not self._suppressed:
            link = self._current
            if len(link.top) < _MAX_FRAMES:
                link.top.append(frame)
            if not frame.in_spark and len(link.outside_spark) < 4 * _MAX_FRAMES:
                link.outside_spark.append(frame)

    def _add_python_frame(self, frame: Place, text: str) -> None:
        self.has_frames = self.in_traceback = True
        self.from_top |= self._indent is None and frame.function in _TOP_FRAMES
        self._indent = text.index("File ")
        self._in_worker |= frame.file.endswith("pyspark/worker.py")
        self._python_place = in_own_code(frame) or self._python_place

    def _is_source(self, text: str) -> bool:
        """Return whether the text is a line of source code in a Python traceback."""
        if not self.in_traceback or TRACEBACK in text or _TRACEBACK_END.match(text) or "Caused by: " in text:
            return False
        # The whole traceback may be indented, or stand behind a prefix that is not known.
        named = _NAMED_ERROR.search(text)
        if named and self._indent is not None and named.start() <= self._indent:
            return False
        # Output from elsewhere may interrupt a traceback, or follow one that was cut short.
        return text[0].isspace() or not _JVM_EXCEPTION.search(text)

    def _add_text(self, line: Line, text: str, signs: list[Sign]) -> None:
        self.in_task |= bool(_IN_TASK.search(text))
        if "Suppressed: " in text[:200]:
            self._suppressed = True
        elif "Caused by: " in text and not text.startswith(("\t", "    ")):
            self._suppressed = False
        if self._suppressed:
            return
        if self.in_traceback and TRACEBACK not in text:
            self._end_traceback(line.number, text)
        else:
            self._read_exceptions(line.number, text)
        if self._previous.endswith("was called from"):
            self._call_site = self._call_site or call_site(text)
        self._join = next((join for join in _JOINS if join in text), self._join)
        self._in_worker |= any(sign in text for sign in _WORKER)
        self.in_traceback |= TRACEBACK in text
        if signs and len(self._current.signs) < _MAX_LINKS and (found := recognise(line.text, signs)):
            self._current.signs.append(self._sign_hit(found, line))

    def _sign_hit(self, found: tuple[Cause, int], line: Line) -> Hit:
        """Return a hit whose quote starts at the exception that holds the sign, and skips ahead to a distant sign."""
        cause, start = found
        window = max(0, start - _LINE_CHARS)
        before = [each.start() for each in _JVM_EXCEPTION.finditer(line.text, window, start + 200)]
        begin = max((each for each in before if each <= start), default=0)
        text = quote(line.text[begin:], start - begin)
        if text.startswith("…") and starts_exception(opening := line.text[begin : begin + QUOTE_CHARS // 3]):
            text = quote(opening) + text
        return Hit(cause, self.file, line.number, text)

    def _end_traceback(self, number: int, text: str) -> None:
        named = None if _TRACEBACK_END.match(text) else _NAMED_ERROR.search(text)
        link = Link(number, text[named.start() if named else 0 :], True, self._in_worker, self._python_place)
        self.in_traceback, self._python_place, self._indent = False, None, None
        # Python prints a cause before its effect, and the JVM after it. An exception in a handler is a new root.
        self._append(link, outermost=self._join == _JOINS[0] or (self._join is not None and link.wraps))
        self._join = None

    def _read_exceptions(self, number: int, text: str) -> None:
        starts = _exception_starts(text)
        for start in starts[:_MAX_LINKS]:
            self._append(Link(number, text[start:].strip()))
        if not starts and self._links and self._current.text.rstrip().endswith(":") and not self._current.wraps:
            self._current.text += f" {text.strip()}"

    def _append(self, link: Link, *, outermost: bool = False) -> None:
        self._links.insert(0 if outermost else len(self._links), link)
        self._current = link
        if len(self._links) > _MAX_LINKS:
            del self._links[_MAX_LINKS // 2]

    def _place_in(self, link: Link) -> Place | None:
        places = (frame.place(self._main_package) for frame in link.outside_spark)
        return link.python_place or next(filter(None, places), None)

    def _signs(self) -> Iterator[Hit]:
        """Yield the hits of known signs, from the root cause to the outermost exception."""
        for link in (*reversed(self._links), self._preamble):
            frames = "".join(f"{FRAME_MARK}{frame.method}" for frame in link.top)
            if frames and (found := recognise(link.text + frames, FRAMED_SIGNS)):
                yield Hit(found[0], self.file, link.number, quote(link.text))
            yield from link.signs

    def hit(self) -> Hit | None:
        """Return the most exact cause that the message shows, or None."""
        optional = self.weight is Weight.WARNING
        signs = [hit for hit in self._signs() if not (optional and hit.cause.harmless_as_warning)]
        hit = min(signs, key=lambda each: each.vagueness, default=None)
        if not hit and not (hit := self._structural()):
            return None
        if self.in_task:
            hit.cause = _IN_EXECUTORS.get(hit.cause, hit.cause)
        places = map(self._place_in, reversed(self._links))
        hit.place = self._call_site or next(filter(None, places), None) or self._python_place
        hit.weight, hit.thrown = self.weight, self.thrown
        return hit

    def _structural(self) -> Hit | None:
        """Classify an exception that has no known sign by its error class and by where it was thrown."""
        if self.weight <= Weight.WARNING or not self.thrown:
            return None
        links = [link for link in self._links if not link.wraps]
        if not links:
            last = self._links[-1] if self._links else self._preamble
            self.weight = min(self.weight, Weight.ERROR)
            return Hit(code.UNKNOWN, self.file, last.number, quote(last.text))
        outer, root = links[0], links[-1]
        if (self.weight < Weight.ABORT or self.head.level) and any(noise in root.text for noise in SHUTDOWN_NOISE):
            return None
        classified = next((link for link in reversed(links) if _ERROR_CLASS.search(link.text)), None)
        cause = self._own_error(root, classified) or (code.SPARK_ERROR if classified else code.UNKNOWN)
        if cause is code.SPARK_ERROR and classified:
            outer = classified
        relayed = cause is code.CODE_ERROR and outer.text.startswith(("pyspark.", "org.apache.spark."))
        if cause is code.UDF_ERROR or relayed or root.text in outer.text or root.text.startswith(outer.text):
            outer = root
        relation = "followed by" if outer.python and root.python else "caused by"
        text = quote(root.text) if outer is root else f"{quote(outer.text)} ({relation} {quote(root.text)})"
        return Hit(cause, self.file, outer.number, text)

    def _own_error(self, root: Link, classified: Link | None) -> Cause | None:
        """Return a cause if the exception started in the user's code, and did not merely pass through it."""
        if root.python and root.in_worker:
            return code.UDF_ERROR if root.python_place else None
        if classified and "[FAILED_EXECUTE_UDF]" in classified.text:
            return code.UDF_ERROR
        if root.python:
            from_spark = root is classified or root.text.startswith(("pyspark.", "py4j."))
            return code.CODE_ERROR if root.python_place and not from_spark else None
        origin = next((frame for frame in root.top if not frame.in_runtime), None)
        if origin and origin.place(self._main_package):
            return code.UDF_ERROR if self.in_task else code.CODE_ERROR
        return None


def starts_exception(text: str) -> bool:
    text = text[:_LINE_CHARS]
    return TRACEBACK in text or bool(_exception_starts(text))


def _exception_starts(text: str) -> list[int]:
    # Most lines have none, and looking for these words is many times faster than the patterns.
    if not ("Exception" in text or "Error" in text or "OOM" in text or "Throwable" in text or "SQLSTATE" in text):
        return []
    starts = [found.start() for found in _JVM_EXCEPTION.finditer(text)]
    return [0, *starts] if _PYTHON_EXCEPTION.match(text) else starts
