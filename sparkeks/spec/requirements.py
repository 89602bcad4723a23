"""The Python packages that a job asks for, in files or in its script's inline metadata."""

import codecs
import re
from pathlib import Path

from sparkeks.spec import dependencies
from sparkeks.spec.dependencies import MAIN, Dependency
from sparkeks.spec.job import Job, dig
from sparkeks.spec.view import REQUIREMENTS_ANNOTATION

# The block of PEP 723.
_INLINE = re.compile(rb"^# /// script\s*$(\n#.*)+?\n# ///\s*$", re.MULTILINE)
_LISTS_ONE = re.compile(rb"\n#\s*dependencies\s*=\s*\[(?![\s#]*\])")


def listed(job: Job, annotation: str) -> list[Dependency]:
    keys = ("metadata", "annotations", annotation)
    entries = str(dig(job.manifest, *keys) or "").split(",")
    return [dependencies.parse(MAIN, keys, entry.strip(), job.directory) for entry in entries if entry.strip()]


def sources(job: Job) -> list[Dependency]:
    main = dependencies.main_file(job.spec, job.directory) if isinstance(job.spec.get(MAIN), str) else None
    return [*listed(job, REQUIREMENTS_ANNOTATION), *([main] if main and main.path and inline(main.path) else [])]


def inline(script: Path) -> bytes | None:
    """Return a script's metadata, if that lists a dependency."""
    try:
        block = _INLINE.search(script.read_bytes().removeprefix(codecs.BOM_UTF8)) if script.suffix == ".py" else None
    except OSError:
        return None
    return block[0] if block and _LISTS_ONE.search(block[0]) else None
