"""The one parser of a job's main file, files and packages, for `check`, `submit` and `--local`."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from urllib.request import url2pathname

from sparkeks.spec.job import Keys, Tree, dig
from sparkeks.spec.view import Setting

# Each list under `deps`, and the Spark setting that means the same.
KINDS = {
    "jars": "spark.jars",
    "files": "spark.files",
    "pyFiles": "spark.submit.pyFiles",
    "archives": "spark.archives",
    "packages": "spark.jars.packages",
}
# What the launcher takes to the driver of a Python job.
CARRIED = ("pyFiles", "files", "archives")
FILE_KINDS = (*CARRIED, "jars")
MAIN = "mainApplicationFile"
# The main file of a class that Spark itself holds, such as the Connect server.
_NO_FILE = "spark-internal"
# Two letters or more, since `C:` is a drive.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]{1,30}):")
_ALIASED = re.compile(r"(.+)#([^/#]+)", re.DOTALL)


@dataclass(frozen=True)
class Dependency:
    """One file. `local://` is the image, not this machine."""

    kind: str
    keys: Keys
    written: str
    scheme: str  # `file` for this machine, and `s3a` for all of S3
    address: str  # without the alias
    alias: str = ""  # the name after `#`
    path: Path | None = None  # on this machine

    @property
    def path_in_image(self) -> str:
        return "/" + self.address.partition(":")[2].lstrip("/")

    @property
    def own_name(self) -> str:
        return self.path.name if self.path else unquote(self.address.partition("?")[0].rpartition("/")[2])

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path) if self.path else self.address.endswith("/")  # noqa: PTH112 (it never raises)

    @property
    def name(self) -> str:
        """The name under which the job finds it. PySpark imports from .zip, .egg and .jar, but not from .whl."""
        name = self.alias or self.own_name
        if self.kind != "pyFiles":
            return name
        return f"{name}.zip" if self.is_folder else re.sub(r"\.whl$", ".zip", name)

    def __str__(self) -> str:
        return str(self.path) if self.path and self.written.startswith("file:") else without_credentials(self.written)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def parse(kind: str, keys: Keys, written: str, directory: Path) -> Dependency:
    """Parse an entry. A relative path starts at `directory`. A main file has no alias, so its name may hold a `#`."""
    aliased = _ALIASED.fullmatch(written) if kind != MAIN else None
    location, alias = aliased.groups() if aliased else (written, "")
    if prefixed := _SCHEME.match(location):
        scheme = prefixed[1].lower()
        if scheme != "file":
            scheme = "s3a" if scheme in ("s3", "s3n") else scheme
            return Dependency(kind, keys, written, scheme, f"{scheme}:{location[prefixed.end() :]}", alias)
        location = url2pathname(re.sub(r"^//[^/]*", "", location[prefixed.end() :]))
    # Unlike Path's methods, these leave an unknown user's `~` alone, and keep the name of a link.
    path = Path(os.path.abspath(directory / os.path.expanduser(location)))  # noqa: PTH100, PTH111
    return Dependency(kind, keys, written, "file", path.as_uri(), alias, path)


def entries(spec: Mapping[str, Any], kind: str) -> Iterator[Setting]:
    """Yield each entry of one kind, from `deps` and from sparkConf. A comma ends an entry, in a list too."""
    lists: list[Keys] = [("deps", kind, index) for index, _ in enumerate(dig(spec, "deps", kind) or ())]
    for keys in (*lists, ("sparkConf", KINDS[kind])):
        yield from (Setting(keys, item.strip()) for item in (dig(spec, *keys) or "").split(",") if item.strip())


def from_command_line(values: Iterable[str | Path]) -> Iterator[str]:
    """Yield a job's entries. A local path becomes a URI, so that the folders above it may hold a comma or a `#`."""
    for value in values:
        for item in [value.absolute().as_uri()] if isinstance(value, Path) else value.split(","):
            if item.strip().startswith("${sparkeks."):
                yield item.strip()
            elif item.strip():
                file = parse("", (), item.strip(), Path.cwd())
                matches = sorted(glob.glob(str(file.path))) if file.path and "*" in file.path.name else []  # noqa: PTH207
                for address in [Path(match).as_uri() for match in matches] or [file.address]:
                    yield f"{address}#{file.alias}" if file.alias else address


def main_file(spec: Mapping[str, Any], directory: Path) -> Dependency | None:
    written = spec.get(MAIN, "").strip()
    return None if written in ("", _NO_FILE) else parse(MAIN, (MAIN,), written, directory)


def files(spec: Mapping[str, Any], directory: Path, *kinds: str) -> list[Dependency]:
    """Return the job's files of these kinds in order, without repeats."""
    found: dict[tuple[str, str, str], Dependency] = {}
    for kind in kinds:
        for entry in entries(spec, kind):
            file = parse(kind, entry.keys, entry.value, directory)
            found.setdefault((kind, file.address, file.alias), file)
    return list(found.values())


def remove(spec: Tree, kind: str) -> None:
    spec.get("deps", {}).pop(kind, None)
    spec.get("sparkConf", {}).pop(KINDS[kind], None)


def drop(spec: Tree, moved: dict[Keys, Keys], unwanted: Callable[[str], bool]) -> list[Setting]:
    """Remove packages and jars, and return them. `moved` learns where the items behind them were written."""
    dropped = [entry for kind in ("packages", "jars") for entry in entries(spec, kind) if unwanted(entry.value)]

    def rest(text: str) -> str:
        return ",".join(item for item in text.split(",") if not unwanted(item))

    for keys in {entry.keys[:2] for entry in dropped}:
        holder = spec[str(keys[0])]
        if isinstance(given := holder.pop(keys[1]), str):
            if rest(given):
                holder[keys[1]] = rest(given)
        elif kept := [(index, rest(text)) for index, text in enumerate(given) if rest(text)]:
            holder[keys[1]] = [text for _, text in kept]
            moved |= {(*keys, now): (*keys, was) for now, (was, _) in enumerate(kept)}
    return dropped
