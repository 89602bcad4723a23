"""Stack frames of Python and the JVM, and which of them are in the user's own code."""

import re
from typing import NamedTuple

from sparkeks.model.image import ROOT

_JVM = re.compile(r"(?:^|\s)at (?:[\w.@-]{0,80}/){0,2}([\w$]+\.[\w$.<>/]{1,400}) ?\(([^()]{0,200})\)")
_PYTHON = re.compile(r'File "([^"]{1,1000})", line (\d{1,9})(?:, in (\S{1,200}))?')
# Spark 4 says which line built the expression that failed.
_CALL_SITE = re.compile(r"(?:[\w$.]{1,400}\()?([^\s()]{1,1000}\.(?:py|scala|java|kt)):(\d{1,9})\)?$")

_LIBRARY_PATH = re.compile(
    r"^<|(?:site|dist)-packages/|/lib(?:64)?/python[\d.]*/|(?:^|/)(?:pyspark|py4j)[/.]|/sparkeks_\w+\.py$"
    rf"|\.p(?:yx|xi)$|^{ROOT}-"  # the last is where --requirements unpacks
)
# Spark and the launcher download a job's files into folders with random names.
_DOWNLOAD_FOLDER = re.compile(r"^.*/(?:spark|sparkeks|userFiles|localPyFiles)-[\w-]+/|^/opt/spark/work-dir/(?:\./)?")

_RUNTIME = ("java.", "javax.", "jdk.", "sun.", "com.sun.", "scala.", "kotlin.")
_SPARK = (*_RUNTIME, "org.apache.", "py4j.", "sparkeks.")
_LIBRARIES = (
    *_SPARK,
    *("org.", "io.", "ai.", "ml.", "net.", "software.amazon.", "shaded.", "okhttp3.", "okio.", "oracle.", "sparklyr."),
    *(
        f"com.{owner}"
        for owner in ("amazon", "google", "fasterxml", "databricks", "nvidia", "microsoft", "mysql", "mongodb", "ibm")
    ),
    *(f"com.{owner}." for owner in ("datastax", "esotericsoftware", "twitter", "typesafe", "univocity", "zaxxer")),
)


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + ("" if self.function in ("", "<module>") else f" in {self.function}")


class JvmFrame(NamedTuple):
    method: str  # with its package and class
    source: str

    @property
    def in_runtime(self) -> bool:
        return self.method.startswith(_RUNTIME)

    @property
    def in_spark(self) -> bool:
        return self.method.startswith(_SPARK)

    @property
    def main_package(self) -> str | None:
        """Return the first two parts of the package if this frame is the job's main method, and otherwise None."""
        if self.in_spark or not self.method.endswith(".main"):
            return None
        return ".".join(self.method.split(".")[:-2][:2]) or None

    def place(self, main_package: str | None) -> Place | None:
        """Return the frame's line if it is in `main_package` or, when that is unknown, outside well-known libraries."""
        own = self.method.startswith(f"{main_package}.") if main_package else not self.method.startswith(_LIBRARIES)
        file, _, line = self.source.partition(":")
        if not own or not line.isdecimal():
            return None
        return Place(file, int(line), ".".join(self.method.split(".")[-2:]))


def jvm_frame(text: str) -> JvmFrame | None:
    """Parse a JVM stack frame, after any prefix. Ignore an exception whose trace was joined into one line."""
    found = _JVM.search(text, 0, 800) if "at " in text else None
    if not found or "Exception" in text[: found.start()] or "Error" in text[: found.start()]:
        return None
    return JvmFrame(found[1], found[2])


def python_frame(text: str) -> Place | None:
    found = _PYTHON.search(text, 0, 1500)
    return Place(found[1], int(found[2]), found[3] or "") if found else None


def call_site(text: str) -> Place | None:
    found = _CALL_SITE.match(text.strip())
    return in_own_code(Place(found[1], int(found[2]))) if found and not text.strip().startswith(_SPARK) else None


def in_own_code(frame: Place) -> Place | None:
    """Return the frame with the download folder removed from its path, or None if it is in a Python library."""
    if _LIBRARY_PATH.search(frame.file.replace("\\", "/")):
        return None
    return frame._replace(file=_DOWNLOAD_FOLDER.sub("", frame.file))
