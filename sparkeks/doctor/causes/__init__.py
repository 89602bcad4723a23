"""The known causes, one row each. A line counts for the first row that it matches, so narrow rows come first."""

import re
from collections.abc import Iterable

from sparkeks.base.findings import Cause
from sparkeks.doctor.causes import code, gpu, libraries, running, scheduling, starting
from sparkeks.features import FEATURES

# Their signs also stand in failures that have a more exact cause, which may be anywhere in the chain of exceptions.
BROAD = (*libraries.BROAD, *running.BROAD, *code.BROAD)
CAUSES = (
    *scheduling.CAUSES,
    *starting.CAUSES,
    *(cause for feature in FEATURES for cause in feature.causes),
    *gpu.CAUSES,
    *libraries.CAUSES,
    *code.CAUSES,
    *running.CAUSES,
    *BROAD,
    *running.SYMPTOMS,
)
BY_CODE = {cause.code: cause for cause in CAUSES}

Sign = tuple[Cause, list[str]]
_SIGNS: list[Sign] = [(cause, sign.split("*")) for cause in CAUSES for sign in cause.signs]
# A sign with this in it also names one of the exception's first stack frames.
FRAME_MARK = "\tat "
FRAMED_SIGNS = [sign for sign in _SIGNS if any(FRAME_MARK in part for part in sign[1])]

_WORD = re.compile("[A-Za-z]{1,1000}")
_LONGEST_WORDS = [max(_WORD.findall(" ".join(parts)), key=len) for _, parts in _SIGNS]
_RETURN_TYPE = re.compile(r"NoSuchMethodError: '[^\s']{1,300} ")


def signs_in(text: str) -> list[Sign]:
    """Return the signs whose parts all occur in `text`. Only these can match one of its lines."""
    # A log repeats few words, so searching those first rules out nearly every sign at little cost.
    words = " ".join(set(_WORD.findall(text)))
    likely = [sign for sign, word in zip(_SIGNS, _LONGEST_WORDS, strict=True) if word in words]
    text = _without_return_types(text)
    return [sign for sign in likely if all(part in text for part in sign[1])]


def _without_return_types(text: str) -> str:
    """Remove the return type that Java 11 and later put before a missing method, whose class names the library."""
    return _RETURN_TYPE.sub("NoSuchMethodError: ", text)


def recognise(line: str, signs: Iterable[Sign] = _SIGNS) -> tuple[Cause, int] | None:
    """Return the cause that a line shows, and where in the line its sign starts."""
    line = _without_return_types(line)
    for cause, parts in signs:
        start = position = line.find(parts[0])
        for part in parts:
            if position < 0 or (position := line.find(part, position)) < 0:
                break
            position += len(part)
        else:
            return cause, start
    return None
