"""Turns a folder of Python code into an archive to import from."""

import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparkeks.base.amounts import counted
from sparkeks.base.findings import UserError
from sparkeks.run.ignored import Rules, is_clutter
from sparkeks.run.imports import imported

_PACKAGE = Path(__file__).parents[1] / "in_driver" / "folder_package.py"
_MOST_NAMED = 10


@dataclass
class Selection:
    files: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)  # files and whole folders, each with its reason

    @property
    def modules(self) -> list[Path]:
        return [file for file in self.files if file.suffix == ".py"]


def select(folder: Path) -> Selection:
    rules, selection = Rules(folder), Selection()

    def visit(current: Path, above: tuple[Path, ...]) -> None:
        for path in sorted(current.iterdir()):
            if is_clutter(path):
                continue
            if reason := rules.reason(path):
                selection.left_out[path] = reason
            elif path.is_file():
                selection.files.append(path)
            # A link to a folder that holds it would never end.
            elif not any(each.is_relative_to(path.resolve()) for each in above):
                visit(path, (*above, path.resolve()))

    visit(folder, (folder.resolve(),))
    return selection


def pack(folder: Path, archive: Path, code: Sequence[Path], say: Callable[[str], None]) -> None:
    """Zip the folder. A module is never left out if `code`, the job's script and Python files, imports it."""
    try:
        selection = select(folder)
        needed = _needed(folder, selection, code)
        files = sorted([*selection.files, *needed])
        _write(folder, files, archive)
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}", code="missing-file") from error
    say(f"{archive.name} has {counted(len(files), 'file')}: {named(files, folder) or 'none'}")
    if needed:
        say(f"  included only because the job imports them: {named(needed, folder)}")
    left_out = {path: why for path, why in selection.left_out.items() if path not in needed}
    for reason in dict.fromkeys(left_out.values()):
        say(f"  left out, because {reason}: {named((path for path in left_out if left_out[path] == reason), folder)}")


def named(paths: Iterable[Path], folder: Path) -> str:
    """Return the first few names. Files other than modules come first, since they are more likely to surprise."""
    names = [path.relative_to(folder).as_posix() + ("/" if path.is_dir() else "") for path in paths]
    names.sort(key=lambda name: (name.endswith(".py"), name))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _needed(folder: Path, selection: Selection, code: Sequence[Path]) -> set[Path]:
    """Return the modules that would be left out although the job imports them, such as generated ones."""
    if not any(path.suffix == ".py" or path.is_dir() for path in selection.left_out):
        return set()
    scripts = [path for path in code if path.suffix == ".py" and path.is_file()]
    scripts += [module for path in code if path != folder and path.is_dir() for module in select(path).modules]
    return imported(folder, scripts, selection.modules) - set(selection.files)


def _write(folder: Path, files: Sequence[Path], archive: Path) -> None:
    """Write the archive with sorted entries and no timestamps, so that the same files give the same bytes."""
    is_package = folder / "__init__.py" in files
    entries = {file.relative_to(folder.parent if is_package else folder): file for file in files}
    # Otherwise it may be a source root or a namespace package, so both ways of importing must work.
    is_taken = any(name.parts[0] in (folder.name, f"{folder.name}.py") for name in entries)
    if folder.name.isidentifier() and not is_taken:
        entries[Path(folder.name, "__init__.py")] = _PACKAGE
    with zipfile.ZipFile(archive, "w") as packed:
        # Python finds a namespace package in an archive only by its folder's own entry.
        for inner in sorted({parent for name in entries for parent in name.parents[:-1]}):
            packed.writestr(zipfile.ZipInfo(f"{inner.as_posix()}/"), b"")
        for name, file in sorted(entries.items()):
            packed.writestr(zipfile.ZipInfo(name.as_posix()), file.read_bytes(), zipfile.ZIP_DEFLATED)
