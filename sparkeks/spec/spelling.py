"""Suggests a name only for a slip of the keyboard. A name that merely looks alike would mean something else."""

import difflib
import re
from collections.abc import Iterable

_ALIKE = 0.8


def _plain(word: str) -> str:
    return re.sub(r"[-_\s]", "", word.lower())


def likely(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` is a misspelling of, or None if no choice is near or two are equally near."""
    typed = _plain(word[:100])

    def likeness(choice: str) -> float:
        ratio = difflib.SequenceMatcher(None, typed, _plain(choice)).ratio()
        # Two swapped letters weigh heavily in a short word.
        return max(ratio, _ALIKE) if sorted(typed) == sorted(_plain(choice)) else ratio

    ranked = [*sorted(((likeness(choice), choice) for choice in set(choices)), reverse=True), (0.0, ""), (0.0, "")]
    (best, choice), (second, _) = ranked[:2]
    return choice if best >= _ALIKE and best > second else None
