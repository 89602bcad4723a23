"""A folder in the cache that is built once."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from sparkeks.base.cache import cache_folder, digest


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # Whatever decides the result. A change gives the tool a new folder, and running programs keep the old one.
    recipe: str
    build: Callable[[Path], object]

    @property
    def folder(self) -> Path:
        return cache_folder() / "tools" / f"{self.name}-{digest(self.recipe)}"

    def installed(self) -> bool:
        return (self.folder / ".installed").exists()

    def install(self, say: Callable[[str], None] | None = None) -> Path:
        """Build the folder, unless an earlier build ran to its end, and return it."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if not self.installed():
                if say:
                    say(f"Installing {self.description} (only the first time) to {self.folder}")
                shutil.rmtree(self.folder, ignore_errors=True)
                self.build(self.folder)
                (self.folder / ".installed").touch()
        return self.folder
