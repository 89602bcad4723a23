"""Decides which files of a folder stay on this machine: those that git ignores, and those that look like credentials.

The `.gitignore` files are read here, because a copy of a project, as on an Airflow worker, may have no git repository.
"""

import os
import subprocess
from pathlib import Path

from pathspec import GitIgnoreSpec

from sparkeks.base.credential_files import looks_like_credentials

IGNORED = "git ignores them"
CREDENTIALS = "they look like credentials"
OUTSIDE = "they link to something outside the project"
BROKEN = "they are broken links or not regular files"


def is_clutter(path: Path) -> bool:
    """Return whether the path is hidden, compiled or a virtual environment. Those are left out without a message."""
    return path.name.startswith(".") or path.name == "__pycache__" or os.path.exists(path / "pyvenv.cfg")  # noqa: PTH110 (it never raises)


class Rules:
    """The rules for one folder. Its project is the git repository around it, or else the folder itself."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        places = (folder, *folder.parents)
        repository = next((place for place in places if (place / ".git").exists()), None)
        self._project, self._top = repository or folder, repository or places[-1]
        self._patterns: dict[Path, GitIgnoreSpec] = {}
        committed = _listed_by_git(repository, "--recurse-submodules")
        self._tracked = {*committed, *(parent for path in committed for parent in path.parents)}
        # This adds the user's and the clone's own exclude files.
        self._excluded = _listed_by_git(repository, "--others", "--ignored", "--exclude-standard", "--directory")
        if folder not in self._tracked and self._is_matched(folder):
            # The job names this folder, such as one of generated code, so only the rules inside it apply.
            self._top, self._excluded = folder, set()

    def reason(self, path: Path) -> str | None:
        """Return why a file or folder stays here, or None if it is uploaded."""
        if not (path.is_file() or path.is_dir()):
            return BROKEN
        own = self._own_reason(path.parent.resolve() / path.name)
        if own or not path.is_symlink():
            return own
        target = path.resolve()
        if not target.is_relative_to(self._project):
            return OUTSIDE
        # In a volume, Kubernetes links each file to a folder whose name starts with two dots.
        if any(part[0] == "." and part[:2] != ".." for part in target.relative_to(self._project).parts):
            return CREDENTIALS
        return self._own_reason(target)

    def _own_reason(self, path: Path) -> str | None:
        if path in self._tracked:
            return None
        if (matched := self._is_matched(path)) or path in self._excluded:
            return IGNORED
        return CREDENTIALS if matched is None and looks_like_credentials(path) else None

    def _is_matched(self, path: Path) -> bool | None:
        """Return False where a `!` pattern includes it, and None where no pattern matches. The nearest file wins."""
        for folder in path.parents:
            if not folder.is_relative_to(self._top):
                break
            name = path.relative_to(folder).as_posix() + ("/" if path.is_dir() else "")
            if (matched := self._patterns_of(folder).check_file(name).include) is not None:
                return matched
        return None

    def _patterns_of(self, folder: Path) -> GitIgnoreSpec:
        if folder not in self._patterns:
            file = folder / ".gitignore"
            # Like git, this takes the bytes of a name as they are.
            text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
            self._patterns[folder] = GitIgnoreSpec.from_lines(text.splitlines())
        return self._patterns[folder]


def _listed_by_git(repository: Path | None, *options: str) -> set[Path]:
    """Return the paths that `git ls-files` lists, or none if git is missing or refuses the repository."""
    if not repository:
        return set()
    try:
        done = subprocess.run(["git", "ls-files", "-z", *options], cwd=repository, capture_output=True)
    except FileNotFoundError:
        return set()
    return {repository / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}
