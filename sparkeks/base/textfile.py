"""Reads a user's text file."""

import json
from pathlib import Path

from sparkeks.base.findings import Finding, InputError


def read_text(path: Path) -> str:
    """Read UTF-8 or UTF-16, with or without a byte order mark."""
    try:
        raw = path.read_bytes()
        return raw.decode(json.detect_encoding(raw))
    except OSError as error:
        message = f"this file cannot be read: {error.strerror}"
        finding = Finding(str(path), None, "error", "unreadable", message, "check the path")
    except UnicodeDecodeError:
        message = "this file is not UTF-8 or UTF-16 text"
        finding = Finding(str(path), None, "error", "encoding", message, "save it as UTF-8")
    raise InputError([finding])
