"""Splits a log's bytes into numbered lines in constant memory, whatever its compression, encoding and line length."""

import codecs
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from sparkeks.base import compression
from sparkeks.base.findings import UserError

# A longer line is handed on in pieces, which overlap so that no sign is cut in two.
PIECE_CHARS = 1 << 16
OVERLAP_CHARS = 1 << 10

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
# Control characters, but for those that a terminal's output has.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")


def read_chunks(path: Path) -> Iterator[bytes]:
    """Yield the decompressed content of a file, or of standard input for `-`."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as source:
            yield from compression.chunks(source)
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror}", "give the path of one log file", code="unreadable"
        ) from error


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a mark, UTF-16 shows as a zero in every other byte.
    even, odd = start[0:400:2].count(0), start[1:400:2].count(0)
    if abs(odd - even) > len(start[:400]) // 3:
        return "utf-16-le" if odd > even else "utf-16-be"
    # Signs are ASCII, so they survive in any other encoding.
    return "utf-8-sig"


def is_binary(start: bytes) -> bool:
    text = start[:8192].decode(_encoding(start), errors="replace")
    return len(_CONTROL.findall(text)) > len(text) // 20


def _texts(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = iter(chunks)
    start = next(rest, b"")
    yield from codecs.iterdecode(itertools.chain([start], rest), _encoding(start), errors="replace")


def blocks(chunks: Iterable[bytes]) -> Iterator[list[tuple[int, str]]]:
    """Yield lists of (line number, text). A lone carriage return splits the text, but does not advance the number."""
    number, unfinished = 1, ""
    try:
        for text in _texts(chunks):
            *lines, unfinished = _COLOUR.sub("", unfinished + text).split("\n")
            block = [(number + offset, part) for offset, line in enumerate(lines) for part in line.split("\r") if part]
            number += len(lines)
            if len(unfinished) > PIECE_CHARS:
                block += [(number, part) for part in unfinished.split("\r") if part]
                unfinished = unfinished[-OVERLAP_CHARS:]
            yield block
    except compression.Damaged:
        yield [(number, unfinished)]
        raise
    yield [(number, part) for part in unfinished.split("\r") if part]
