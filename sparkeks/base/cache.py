"""Where sparkeks keeps what it has downloaded."""

import hashlib
import os
from pathlib import Path

CACHE_VARIABLE = "SPARKEKS_CACHE"


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sparkeks"
    return Path(os.environ.get(CACHE_VARIABLE) or default).resolve()


def digest(recipe: str) -> str:
    """Return a short hash to put in a folder's name, so that a changed recipe gets a new folder."""
    return hashlib.sha256(recipe.encode()).hexdigest()[:12]
