"""`doctor --log`: the diagnosis of one file, which may turn out to hold no log at all."""

from collections.abc import Iterator
from pathlib import Path

from sparkeks.base.findings import Finding, UserError, has_errors
from sparkeks.doctor.hits import conclude
from sparkeks.doctor.logtext import is_binary, read_chunks
from sparkeks.doctor.scan import Scan

# A small compressed file can expand without end, so reading stops here if nothing so far looks like a log.
GIVE_UP_BYTES = 4 << 20
GIVE_UP_LINES = 20_000

_GET_A_LOG = "give the log of the driver or of an executor, for example from `sparkeks logs APP > driver.log`"


def _refusal(name: str, problem: str, fix: str = _GET_A_LOG) -> UserError:
    return UserError(f"{name} {problem}", fix, code="unreadable")


def _check_start(name: str, start: bytes) -> None:
    if start.startswith(b'{"Event":"SparkListener'):
        fix = f"{_GET_A_LOG}; to analyse an event log, run `sparkeks report --event-log {name}`"
        raise _refusal(name, "is a Spark event log, which doctor does not read", fix)
    if start.startswith(b"PK\x03\x04") or start[257:262] == b"ustar":
        raise _refusal(name, "is a zip or tar archive", "unpack it, and give the log file that is inside")
    if is_binary(start):
        raise _refusal(name, "holds binary data, not a log")


def _while_plausible(path: Path, scan: Scan) -> Iterator[bytes]:
    size = newlines = 0
    blank = True
    for chunk in read_chunks(path):
        if not size:
            _check_start(scan.file, chunk)
        if not scan.recognised:
            if size > GIVE_UP_BYTES or max(newlines, scan.lines) > GIVE_UP_LINES:
                raise _refusal(scan.file, f"is not a Spark log: its first {size // 1024:,} KiB have no log message")
            newlines += chunk.count(b"\n") + chunk.count(b"\r")
        size += len(chunk)
        blank = blank and not chunk.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")
        yield chunk
    if blank:
        fix = f"{_GET_A_LOG}; if the pod never started, it has no log, so run `sparkeks doctor APP`"
        raise _refusal(scan.file, "is empty", fix)


def diagnose_log(path: Path) -> list[Finding]:
    scan = Scan("stdin" if str(path) == "-" else str(path))
    findings = conclude(scan.read(_while_plausible(path, scan)).hits.values())

    def warn(code: str, message: str, fix: str) -> None:
        findings.append(Finding(scan.file, None, "warning", code, message, fix))

    if scan.damage and not scan.recognised:
        raise _refusal(scan.file, f"is damaged, and no log could be read from it: {scan.damage}", "download it again")
    if scan.damage:
        warn("log-damaged", f"only the start of the file could be read: {scan.damage}", "download the log again")
    elif not scan.recognised:
        warn("not-a-log", "no line of this file looks like a Spark log, so it says nothing about the job", _GET_A_LOG)
    elif scan.cut_short and not has_errors(findings):
        message = (
            "the log ends before Spark shut down: the job is still running, the log is cut, or the driver was killed"
        )
        fix = "run `sparkeks doctor APP`, which also reads the pod's status; if it was OOMKilled, raise its memory"
        warn("log-incomplete", message, fix)
    return findings
