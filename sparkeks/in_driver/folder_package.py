"""Lets a zipped folder without `__init__.py` be imported by its name, although its files are at the archive's top.

It is uploaded as `FOLDER/__init__.py`, and acts as a namespace package would: a real package of that name wins.
It may import only the standard library, and must run on Python 3.9.
"""


def _take_place(name: str) -> list[str]:
    import sys
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec
    from pathlib import Path

    archive = Path(__file__).parents[1]
    other = PathFinder.find_spec(name, [entry for entry in sys.path if Path(entry) != archive])
    if other and other.origin and other.loader:
        sys.modules[name] = module_from_spec(other)
        other.loader.exec_module(sys.modules[name])
    return [str(archive), *((other and other.submodule_search_locations) or ())]


__path__ = _take_place(__name__)
