"""Finds the modules of a folder that a job imports, without running it."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

# Code that calls one of these may import any module.
_DYNAMIC = {"import_module", "__import__", "run_module", "walk_packages", "iter_modules"}


def imported(folder: Path, scripts: Sequence[Path], modules: Iterable[Path]) -> set[Path]:
    """Return the folder's files that the scripts import, directly or not.

    Without scripts, or once an import has a computed name, each of `modules` counts as imported too.
    """
    spare = list(modules)
    unread, found = list(scripts or spare), set[Path]()
    while unread:
        file = unread.pop()
        for node in _nodes(file):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in _DYNAMIC:
                unread += spare
                spare = []
            for base, name in _names(node, file, folder):
                new = {path for path in _files(base, name) if path.is_relative_to(folder)} - found
                found |= new
                unread += new
    return found


def _nodes(file: Path) -> Iterable[ast.AST]:
    """Return the file's syntax nodes, or none if it has a syntax error, which Python reports when it is imported."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError, RecursionError):
        return ()


def _names(node: ast.AST, file: Path, folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield each dotted name that the node may import, with the folder in which it starts."""
    bases, names = [folder, folder.parent], list[str]()
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" if node.module else alias.name for alias in node.names]
        if node.level:
            bases = list(file.parents[node.level - 1 : node.level])
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in _DYNAMIC:
        names = [str(argument.value) for argument in node.args[:1] if isinstance(argument, ast.Constant)]
    return ((base, name) for base in bases for name in names)


def _files(base: Path, name: str) -> Iterator[Path]:
    """Yield the files that importing this name runs, including those of the packages above it."""
    for part in filter(str.isidentifier, name.split(".")):
        yield from filter(Path.is_file, (base / f"{part}.py", base / part / "__init__.py"))
        base /= part
