"""Finds the files that a Python project's build reads, and removes private files from what it builds."""

import csv
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sparkeks.run import folders
from sparkeks.run.ignored import Rules, is_clutter
from sparkeks.spec import dependencies

SOURCE_MARKS = ("pyproject.toml", "setup.py")
_NEVER_READ = re.compile(r"\.(git|hg|svn)|__pycache__|.*\.egg-info")
# Deeper in a project, these names may be packages or their data.
_BESIDE_THE_BUILD_FILE = re.compile(r"\..*|build|dist")
# A build may generate these, and the package then needs them.
_CODE = (".py", ".pyi", ".so", ".pyd")


def is_project(path: Path) -> bool:
    return any((path / name).exists() for name in SOURCE_MARKS)


def inputs(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield each file that can change what is built, also behind links."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above and not (path / "pyvenv.cfg").exists():
        for inner in sorted(path.iterdir()):
            is_output = _BESIDE_THE_BUILD_FILE.fullmatch(inner.name) and is_project(path)
            if not _NEVER_READ.fullmatch(inner.name) and (not is_output or (inner / "__init__.py").exists()):
                yield from inputs(inner, (*above, path.resolve()))


@contextmanager
def fresh_builds(installed: Path) -> Iterator[dict[str, str]]:
    """Yield the variables that give setuptools an empty build folder in each project.

    It would otherwise pack all that earlier builds left in `build/`, including files that were deleted since.
    """
    with TemporaryDirectory(prefix="sparkeks-") as scratch:
        folder, settings = f"build/{Path(scratch).name}", Path(scratch, "setup.cfg")
        settings.write_text(f"[build]\nbuild_base = {folder}\n")
        yield {"DIST_EXTRA_CONFIG": str(settings)}
    for _, project in _built_from_folders(installed):
        shutil.rmtree(project / folder, ignore_errors=True)


def _built_from_folders(installed: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the record of each such package's origin, and its folder."""
    for record in sorted(installed.glob("*.dist-info/direct_url.json")):
        origin = json.loads(record.read_bytes())
        project = dependencies.parse(dependencies.MAIN, (), origin["url"], installed).path
        if "dir_info" in origin and project:
            yield record, project


def remove_private_files(installed: Path) -> list[str]:
    """Remove the data files that a folder in `--py-files` would leave out, and return a line for each project.

    Several build backends put every file of a package's folder in the wheel, whatever git ignores.
    """
    lines = []
    for record, project in _built_from_folders(installed):
        with record.with_name("RECORD").open(encoding="utf-8", newline="") as listing:
            names = [Path(row[0]) for row in csv.reader(listing) if not row[0].endswith(_CODE)]
        rules = Rules(project)
        # Packages are in the project's folder, or in one such as `src`.
        roots = [project, *(each for each in project.iterdir() if each.is_dir() and not rules.reason(each))]
        private = [installed / name for name in names if any(_is_private(rules, root, name) for root in roots)]
        for file in private:
            file.unlink(missing_ok=True)
        if private:
            why = "git ignores them, or they are hidden, look like credentials or are outside the project"
            lines.append(f"left out of {project.name}, because {why}: {folders.named(private, installed)}")
    return lines


def _is_private(rules: Rules, root: Path, name: Path) -> bool:
    if not (root / name).is_file():
        return False
    return any(is_clutter(root / each) or rules.reason(root / each) for each in (name, *name.parents[:-1]))
