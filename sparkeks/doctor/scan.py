"""Follows a Spark log message by message, to tell what ended the job from what it got past."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sparkeks.base.compression import Damaged
from sparkeks.base.findings import Cause
from sparkeks.doctor.causes import Sign, signs_in
from sparkeks.doctor.causes.code import STRUCTURAL, UNKNOWN
from sparkeks.doctor.causes.starting import CONFIG_LATE
from sparkeks.doctor.frames import jvm_frame, python_frame
from sparkeks.doctor.hits import Hit, Weight, quote
from sparkeks.doctor.lines import Line, unwrap
from sparkeks.doctor.logtext import blocks
from sparkeks.doctor.trace import SHUTDOWN_NOISE, TRACEBACK, Trace, starts_exception

# Messages that weigh more than their level says. The first that matches counts.
_WEIGHTS = (
    (Weight.ABORT, re.compile(r"Job aborted due to|; aborting job|terminated with error")),
    (Weight.TASK, re.compile(r"(?:WARN|ERROR).*(?:Lost task|Exception in task) \d")),
    (
        Weight.FATAL,
        re.compile(
            r"Error initializing SparkContext|User class threw exception|Final app status: FAILED"
            r"|Uncaught exception in thread Thread\[|Exception in the executor plugin|Max number of executor failures"
            r"|sparkeks: this executor"
        ),
    ),
)
# Only these INFO lines are worth a closer look.
_NOTABLE = re.compile(
    r"Job |job|SparkContext|Running Spark|Started daemon|Registered executor|ing task|Finished task|xception|etry"
    r"|app status|sparkeks: "
)
_UNCAUGHT = 'Exception in thread "main"'
# What a process prints as it dies, without a level.
_LAST_WORDS = re.compile(
    r"Error occurred during initialization|Error opening zip|sparkeks: this executor|exec /\S+: "
    r"|(?:Syntax|Indentation|Tab)Error: |# A fatal error has been detected|Fatal Python error"
    r"|Unrecognized (?:VM )?option"
    r"|\S+: line \d+: .*(?:not found|denied|No such file|Read-only|Killed|Segmentation fault|Aborted)"
    r"|\S+\.py: error: |\s*diagnostics: User class threw|terminate called "
)
# Evidence that the run failed, which does not say why.
_FAILED = re.compile(
    r"exitCode:? [1-9]|ExitCode: [1-9]|Final app status: FAILED|User application exited with [1-9]"
    r"|DAGScheduler.{0,12}Job \d+ failed"
)
_FAILED_START = re.compile(
    r"\s*(?:final status: (?:FAILED|KILLED)|phase: Failed|Killed$|Segmentation fault"
    r"|command terminated with exit code)"
)
_SUCCEEDED = re.compile(r"(?:final status|Final app status): SUCCEEDED")
_JOB_FINISHED = re.compile(r"DAGScheduler.{0,40}Job \d+ finished: ")
_PYTHON_WARNING = re.compile(r"\.py:\d+: \w*Warning: ")
_SPARK_HEADER = re.compile(r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d [A-Z]+ |[A-Z]+ \w+: ")
# Messages that only a script which is still running can log.
_PYTHON_RUNS = re.compile(r"^[A-Z]+:[\w.]+:|QueryContextLogger|^\d{4}-\S+ \S+,\d{3} - ")

NO_EXECUTORS = Cause(
    "no-executors",
    "the driver is waiting for executors, and none has started",
    "run `sparkeks doctor APP` while the job is waiting; on YARN, check the queue's capacity and the executors' size",
    (),
    symptom=True,
)
_UNEXPLAINED = replace(
    UNKNOWN,
    message="the job failed, but this log does not say why",
    fix="read the lines above this one, and the logs of the driver and the executors",
)
_HEADLESS = Cause(
    "log-incomplete",
    "the log starts in the middle of a stack trace, so its exception is missing",
    "get the whole log, without --tail",
    (),
    symptom=True,
)


class Scan:
    """Collects the causes that one log shows. Its memory is bounded by the number of causes."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.hits: dict[str, Hit] = {}
        self.damage: str | None = None
        self.recognised = False  # whether anything in it looks like a log
        self.lines = 0
        self._trace: Trace | None = None
        self._head: Line | None = None  # the last line with a level
        self._adjacent = False  # whether that is also the previous line
        self._logged: Line | None = None  # the job's own log message right above the current traceback
        self._maybe_caught: Hit | None = None  # a traceback at the top of the script, which a logger may have printed
        self._quiet = False
        self._last_task: Hit | None = None
        self._starved: Hit | None = None
        self._ending: Hit | None = None
        self._headless: Hit | None = None
        # Jobs that ran side by side may finish after an uncaught exception, but none starts after it.
        self._awaiting_start = False
        # Other threads may even start jobs after the main thread has died, as other streaming queries do.
        self._dead = False
        self._from_start = self._executor = self._driver = self._stopped = self._succeeded = False
        self._job_state: str | None = None

    @property
    def cut_short(self) -> bool:
        """Return whether the log has a driver's start and its jobs, but not its shutdown."""
        return self._from_start and self._job_state is not None and not self._stopped and not self._succeeded

    def read(self, chunks: Iterable[bytes]) -> "Scan":
        try:
            for block in blocks(chunks):
                self._read_block(block)
        except Damaged as error:
            self.damage = str(error)
        self._close()
        self._settle()
        return self

    def _read_block(self, block: list[tuple[int, str]]) -> None:
        lines = [line for number, text in block for line in unwrap(number, text)]
        self.lines = block[-1][0] if block else self.lines
        # Searching the block once spares each line a walk through the whole table.
        signs = signs_in("\n".join(line.text for line in lines if _may_have_signs(line)))
        for line in lines:
            if line.level:
                self._start_message(line, signs)
            # The rows that DataFrame.show prints may hold any text, and so may the commands that a shell echoes.
            elif not line.text.startswith(("|", "+ ", "++ ")) and not _PYTHON_WARNING.search(line.text, 0, 400):
                self._continue_message(line, signs)

    def _start_message(self, line: Line, signs: list[Sign]) -> None:
        self._close()
        self.recognised = self._adjacent = True
        self._head, text = line, line.text[:1000]
        if self._maybe_caught and _PYTHON_RUNS.search(text):
            self._maybe_caught.outcome, self._maybe_caught = "unsure", None
        routine = line.level in ("INFO", "DEBUG")
        self._quiet = line.level == "DEBUG"
        if self._quiet or (routine and not _NOTABLE.search(text)):
            return
        if "Unable to load native-hadoop library" in text:
            # Spark's first message at any level. No stack trace ever belongs to it.
            self._from_start = True
            return
        self._follow_progress(line, text)
        weight = next((weight for weight, pattern in _WEIGHTS if pattern.search(text)), None)
        if weight is None and routine:
            # A stack trace below it is of something that is being retried, or that was reported before.
            self._quiet = "etry" in text or "xception" in text  # with the first letter in either case
            return
        if weight is Weight.TASK:
            self._starved = None
            self._driver |= "Lost task" in text
        elif weight is Weight.ABORT and self._last_task:
            self._record(replace(self._last_task, weight=weight, outcome="failed", count=0))
        by_level = Weight.WARNING if line.level == "WARN" else Weight.ERROR
        self._open(line, by_level if weight is None else weight, signs)

    def _continue_message(self, line: Line, signs: list[Sign]) -> None:
        text, trace = line.text[:1000], self._trace
        adjacent, self._adjacent = self._adjacent, False
        if not self.recognised and not (trace and trace.thrown) and jvm_frame(text):
            self.recognised = True
            self._headless = Hit(_HEADLESS, self.file, line.number, quote(text), outcome="unsure")
        # The lines of one JSON record have the same number.
        if text.startswith("\tat ") or (trace and trace.head.level and trace.head.number == line.number):
            if trace:
                trace.add(line, signs)
            return
        self._note_ending(line, text)
        dying = self._is_last_word(text)
        if trace and not dying and trace.weight is not Weight.OUTPUT and trace.continues_with(line.text):
            trace.add(line, signs)
            if not trace.thrown:
                self._starved = None
            return
        self._starved = None
        if dying or (TRACEBACK in text and "PythonException" not in text):
            background = trace and trace.head.text.startswith(("Exception in thread", "Exception ignored"))
            self._open(line, Weight.ERROR if background and not dying else Weight.FATAL, signs)
            if adjacent and not dying and self._head and not _SPARK_HEADER.match(self._head.text):
                self._logged = self._head
        elif self._quiet:
            return
        elif starts_exception(text) or python_frame(text):
            below_warning = trace and trace.weight is Weight.WARNING and trace.thrown and "Py4J" not in text
            weight = Weight.ABORT if "Job aborted due to" in line.text else Weight.ERROR
            self._open(line, Weight.WARNING if below_warning else weight, signs)
        elif signs or "at " in text or text.startswith("Exception "):
            self._open(line, Weight.OUTPUT if self._head else Weight.ERROR, signs)
        else:
            self._close()

    def _is_last_word(self, text: str) -> bool:
        if _UNCAUGHT in text:
            return True
        if self._trace and self._trace.in_traceback:
            return False
        # The JVM and spark-submit start their errors like this, but once Spark is running it is the job's output.
        return bool(_LAST_WORDS.match(text)) or (text.startswith("Error: ") and not self._driver)

    def _follow_progress(self, line: Line, text: str) -> None:
        self._note_ending(line, text)
        if "Initial job has not accepted any resources" in text:
            self._starved = self._starved or Hit(NO_EXECUTORS, self.file, line.number, quote(text))
        elif any(sign in text for sign in ("Registered executor", "Starting task", "Finished task")):
            self._starved = None
        elif "Starting job: " in text:
            self._job_state, self._awaiting_start = "running", False
        elif _JOB_FINISHED.search(text):
            self._job_state = "finished"
            if not self._awaiting_start and not self._dead:
                self._survive()
        elif "Successfully stopped SparkContext" in text:
            self._stopped = True
        elif "Running Spark version" in text:
            self._from_start = self._driver = True
            self._dead = False
        elif "Started daemon with process name" in text:
            self._executor = True

    def _note_ending(self, line: Line, text: str) -> None:
        if "SUCCEEDED" in text and _SUCCEEDED.search(text):
            self._succeeded = self.recognised = True
        elif _FAILED.search(text) or _FAILED_START.match(text):
            self._succeeded, self.recognised = False, True
            self._ending = self._ending or Hit(_UNEXPLAINED, self.file, line.number, quote(text))

    def _open(self, line: Line, weight: Weight, signs: list[Sign]) -> None:
        self._close()
        self._trace = Trace(self.file, line, weight)
        self._trace.add(line, signs)

    def _close(self) -> None:
        trace, logged, self._trace, self._logged = self._trace, self._logged, None, None
        if not trace:
            return
        self.recognised |= trace.thrown or trace.has_frames
        handled = logged is not None and trace.has_frames and not trace.from_top
        if handled:
            trace.weight = Weight.ERROR
        hit = trace.hit() or self._bare_error(trace)
        if trace.weight is Weight.TASK:
            self._last_task = hit and replace(hit)
        if not hit:
            return
        self.recognised = True
        if logged and (bare := self.hits.get(UNKNOWN.code)) and bare.line == logged.number and not bare.failed:
            del self.hits[UNKNOWN.code]  # the traceback explains that message
        caught = trace.has_frames and (
            trace.weight is Weight.WARNING or (handled and logged and logged.level != "ERROR")
        )
        # PySpark logs this whether or not the job goes on to catch the exception.
        if caught or "QueryContextLogger" in trace.head.text[:100] or hit.cause is CONFIG_LATE:
            hit.outcome = "unsure"
        if hit.weight is Weight.FATAL:
            self._awaiting_start = True
            self._dead |= _UNCAUGHT in trace.head.text or (trace.from_top and trace.has("StreamingQueryException"))
        self._record(hit)
        if logged and logged.level != "INFO":
            self._maybe_caught = hit

    def _bare_error(self, trace: Trace) -> Hit | None:
        """Return a hit for an error message that has no exception and no known sign."""
        head = trace.head
        if trace.thrown or any(noise in head.text for noise in SHUTDOWN_NOISE):
            return None
        if trace.weight < Weight.ABORT and (head.level != "ERROR" or trace.weight is Weight.TASK):
            return None
        hit = Hit(UNKNOWN, self.file, head.number, quote(head.text), weight=trace.weight)
        return hit if trace.weight >= Weight.ABORT else replace(hit, outcome="unsure")

    def _record(self, hit: Hit) -> None:
        old = self.hits.setdefault(hit.cause.code, hit)
        if old is hit:
            return
        if hit.cause in STRUCTURAL and (old.quote, old.place) != (hit.quote, hit.place):
            # Different exceptions share these codes. Of several uncaught ones, the last ended the job.
            later = hit.weight is Weight.FATAL and hit.place is not None
            if _strength(hit) > _strength(old) or (later and hit.failed):
                self.hits[hit.cause.code] = hit
        elif hit.failed and (not old.failed or old.weight <= Weight.WARNING < hit.weight):
            self.hits[hit.cause.code] = replace(hit, count=old.count + hit.count)
        else:
            old.count += hit.count
            if hit.failed:
                old.weight, old.place = max(old.weight, hit.weight), old.place or hit.place

    def _survive(self) -> None:
        """Mark the hits so far as survived, and drop the weak ones, because Spark has carried on."""
        self._last_task = self._starved = self._ending = self._headless = None
        for code, hit in list(self.hits.items()):
            if hit.weight is Weight.OUTPUT or (hit.cause is UNKNOWN and hit.weight < Weight.ABORT):
                del self.hits[code]
            else:
                hit.outcome = "survived"

    def _settle(self) -> None:
        """Draw the conclusions that depend on how the log ends."""
        if self._succeeded:
            self._survive()
        elif not self._ending and not any(hit.fatal for hit in self.hits.values()):
            self._doubt()
        if self._starved:
            self.hits[NO_EXECUTORS.code] = self._starved
        if self._headless and not self.hits:
            self.hits[_HEADLESS.code] = self._headless
        if self._ending and not any(hit.failed for hit in self.hits.values()):
            unknown = self.hits.get(UNKNOWN.code)
            logged_why = unknown and unknown.outcome == "unsure"
            self.hits[UNKNOWN.code] = replace(unknown, outcome="failed") if unknown and logged_why else self._ending

    def _doubt(self) -> None:
        """Weaken the hits of a log that never says that the job failed. This applies to a whole log, not an excerpt."""
        whole = self._from_start and self._driver and not self._executor
        ended_well = self._stopped and self._job_state == "finished"
        for code, hit in list(self.hits.items()):
            if hit.weight is Weight.OUTPUT and self._stopped:
                del self.hits[code]
            elif hit.failed and (
                (hit.weight <= Weight.TASK and (whole or self._stopped))
                or (not hit.place and (ended_well or (whole and hit.cause is UNKNOWN and not self._stopped)))
            ):
                hit.outcome = "unsure"


def _may_have_signs(line: Line) -> bool:
    if line.level in ("INFO", "DEBUG"):
        return any(word in line.text for word in ("aborted", "FAILED", "sparkeks: ", "threw"))
    return not line.text.startswith("\tat ")


def _strength(hit: Hit) -> tuple[bool, bool, bool, Weight]:
    return hit.failed, hit.outcome != "survived", hit.thrown, hit.weight
