"""The limits that keep the source's layout readable."""

from collections import Counter

import pytest


@pytest.fixture(scope="module")
def sources(root):
    """Return the lines of each Python and Java source file, by its path in the package `sparkeks`."""
    return {
        file.relative_to(parent): len(file.read_text().splitlines())
        for parent, folder in ((root / "sparkeks", "."), (root, "components"))
        for suffix in ("py", "java")
        for file in (parent / folder).rglob(f"*.{suffix}")
    }


def test_no_package_has_more_than_a_fifth_of_the_lines(sources):
    lines = Counter()
    for path, count in sources.items():
        lines[path.parts[0]] += count
    assert {package: count for package, count in lines.items() if count > lines.total() / 5} == {}


def test_no_folder_but_cli_has_more_than_25_modules(sources):
    modules = Counter(str(path.parent) for path in sources if path.suffix == ".py")
    assert {folder: count for folder, count in modules.items() if count > 25 and folder != "cli"} == {}
