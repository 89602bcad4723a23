"""Pulumi's assets and archives as files, which is how a Terraform provider takes them."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def _members(item: dict[str, Any], name: Path) -> Iterator[tuple[Path, bytes]]:
    if "assets" in item:
        for inner_name, inner in item["assets"].items():
            yield from _members(inner, name / inner_name)
    elif not item.get("path"):
        yield name, item.get("text", "").encode()
    elif (source := Path(item["path"])).is_dir():
        for file in sorted(filter(Path.is_file, source.rglob("*"))):
            yield name / file.relative_to(source), file.read_bytes()
    else:
        yield name, source.read_bytes()


def as_file(item: dict[str, Any], folder: Path) -> Path:
    """Write an asset or archive to a file named by its hash, so that a change of content is a change of input."""
    target: Path = folder / item["hash"]
    scratch = target.with_suffix(f".{os.urandom(4).hex()}")
    folder.mkdir(parents=True, exist_ok=True)
    members = dict(_members(item, Path()))
    if Path() in members:
        scratch.write_bytes(members[Path()])
    else:
        with zipfile.ZipFile(scratch, "w") as archive:
            for name, content in members.items():
                archive.writestr(name.as_posix(), content)
    return scratch.replace(target)
