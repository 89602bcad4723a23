"""Restores a log's lines as Spark wrote them: removes the prefixes of relays, and turns JSON records into text."""

import json
import re
from typing import Any, Literal, NamedTuple

Level = Literal["DEBUG", "INFO", "WARN", "ERROR"]

_STAMP = r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:?\d\d)"
_CONTAINER = r"(?:\[[a-z][a-z0-9-]{0,62}\] )?"
_PREFIXES = (
    # Airflow 2 and 3, which relay a pod's lines under a level of their own.
    rf"\[\d{{4}}-[^\]]{{10,40}}\] (?:\{{\{{?[\w./]{{1,80}}:\d+\}}\}}? )?INFO - {_CONTAINER}",
    r"\[\d{4}-[^\]]{10,40}\] (?:\{[\w./]{1,80}:\d+\} )?(?:WARNING|ERROR) - \[(?:base|spark-kubernetes-driver)\] ",
    r"\[pod/\S{1,320}\] ",  # kubectl logs --prefix
    r"(?:[a-z0-9.-]{1,253} ){1,2}spark-kubernetes-(?:driver|executor) ",  # stern
    r"[a-zA-Z][\w.-]{0,80} +\| ",  # Docker Compose
    rf"\[{_STAMP}\] ",  # Jenkins
    rf"{_STAMP}(?: std(?:out|err) [FP])?[ \t,]",  # kubectl logs --timestamps, the container runtime, CloudWatch
    r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S{1,253} [\w.-]{1,64}\[\d+\]: ",  # syslog
    r"\[(?:info|error)\] ",  # sbt
    r"> ",  # a quotation in mail or Markdown
    r"\[Stage \d+:[=> ]*\(\d+ \+ -?\d+\) / \d+\]",  # Spark's progress bar, which ends no line
)
_PREFIX = re.compile(f"(?:{'|'.join(_PREFIXES)}){{1,6}}")
_LEVEL = re.compile(r'(?:^|[\s\[|]|"level": ?")(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)(?:$|[\s\]|:"])')
_LEVELS: dict[str, Level] = {"TRACE": "DEBUG", "DEBUG": "DEBUG", "INFO": "INFO", "WARN": "WARN", "WARNING": "WARN"}
# A level behind one of these is part of a message, as in `PSQLException: ERROR: ...`, or of a line of code.
_NOT_A_HEADER = re.compile(r"(?:Exception|Error): |^\s.*[=(]|^\+")
_JSON_FRAMES = 60


class Line(NamedTuple):
    number: int
    text: str
    level: Level | None = None  # of a line that starts a log message


def unwrap(number: int, text: str) -> list[Line]:
    text = text.replace("\xa0", " ")  # from a web page
    if prefix := _PREFIX.match(text):
        text = text[prefix.end() :]
    if text.startswith('{"') and (lines := _record(number, text)) is not None:
        return lines
    if "\\n\\tat " in text:
        # The operator logs spark-submit's output as one quoted string.
        parts = text.replace("\\t", "\t").replace('\\"', '"').split("\\n")
        return [line for part in parts for line in unwrap(number, part)]
    if not text or text.isspace():
        return []
    level = _LEVEL.search(text, 0, 120)
    if not level or _NOT_A_HEADER.search(text, 0, level.start(1)):
        return [Line(number, text)]
    return [Line(number, text, _LEVELS.get(level[1], "ERROR"))]


def _record(number: int, text: str) -> list[Line] | None:
    """Convert a JSON record from Spark, a log shipper or Airflow to lines. Return None for any other text."""
    try:
        record = json.loads(text)
        if "msg" not in record and "loggerName" not in record and "logger_name" not in record:
            relayed = record.get("log") or record.get("event") or record["message"]
            return [line for part in relayed.splitlines() for line in unwrap(number, part)]
        logger = record.get("logger") or record.get("loggerName") or record.get("logger_name") or ""
        level = record["level"].upper()
        first, *rest = f"{level} {logger}: {record.get('msg', record.get('message'))}".splitlines()
        rest += _thrown(record.get("exception") or record.get("stack_trace"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return [Line(number, first, _LEVELS.get(level, "ERROR")), *(Line(number, part) for part in rest if part.strip())]


def _thrown(exception: Any) -> list[str]:
    if not isinstance(exception, dict):
        return str(exception or "").splitlines()
    lines = f"{exception['class']}: {exception.get('msg') or ''}".splitlines()
    stack = exception.get("stacktrace") or []
    if isinstance(stack, str):
        return lines + stack.splitlines()
    return lines + [
        f"\tat {frame['class']}.{frame.get('method')}({frame.get('file')}:{frame.get('line')})"
        for frame in stack[:_JSON_FRAMES]
        if frame.get("class")
    ]
