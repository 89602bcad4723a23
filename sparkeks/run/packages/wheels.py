"""Resolves a job's Python packages with uv, and installs them for another machine."""

import hashlib
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from sparkeks.base.findings import UserError
from sparkeks.base.textfile import read_text
from sparkeks.run.packages import projects
from sparkeks.spec import dependencies, requirements
from sparkeks.spec.dependencies import without_credentials
from sparkeks.spec.job import Job, dig
from sparkeks.spec.view import FIND_LINKS_ANNOTATION
from sparkeks.toolchain import indexes

# Ubuntu 22.04 has glibc 2.35.
_PLATFORMS = {"amd64": "x86_64-manylinux_2_35", "arm64": "aarch64-manylinux_2_35"}
# The image's versions of these must stay, because they match its jars.
_EXCLUDED = ("pyspark", "py4j", "delta-spark")
# What a file may name: another file, a wheel, or a folder of source or of wheels.
_PATH = re.compile(
    r"(?m)^\s*(?:(?:-[fecr]|--find-links|--editable|--constraint|--requirement)[\s=]*|[^\s#]+\s*@\s*(?=file:|[./])"
    r"|(?=[./]|file:|[^\s#]*(?:/|\.whl|\.tar\.gz)))([^\s\[;]+)"
)
_TOML_PATH = re.compile(r"""(?:(?:\bpath|\bfile|find-links)\s*=[\s\[]*["']|(?=file:))([^\s"';]+)""")
_LISTS = (".txt", ".in", ".toml")
# Only uv can say which commit a branch or tag is at, and where a workspace's members are.
_FOUND_BY_UV = re.compile(r"git\+(?!\S+@[0-9a-f]{40}\b)|\bgit\s*=|\bworkspace\s*=\s*true")
_PTH_FILES = "import os, site\n\nsite.addsitedir(os.path.dirname(__file__))\n"


class Unavailable(UserError):
    def __init__(self, said: str) -> None:
        self.reason = without_credentials(" ".join(re.sub(r"[\u00d7\u2500-\u25b6]", " ", said).split()))
        fix = "check the names and versions; a package with native code needs a wheel for Linux and the image's Python"
        super().__init__(
            f"the job's Python packages cannot be installed: {self.reason[:1500]}", fix, code="requirements"
        )


@dataclass(frozen=True)
class Request:
    files: Sequence[Path]
    find_links: Sequence[str]
    python: str
    provided: Sequence[str] = ()  # what the image has, as `name==version`

    @classmethod
    def of(cls, job: Job, python: str, provided: Sequence[str] = ()) -> "Request":
        links = requirements.listed(job, FIND_LINKS_ANNOTATION)
        files = [each.path for each in requirements.sources(job) if each.path]
        return cls(files, [str(each.path or each.address) for each in links], python, provided)

    def digest(self) -> str:
        """Return a hash of the content of every input. It does not depend on where the files are on this machine."""
        variables = indexes.environment(self._text)
        links = [*self.find_links, *filter(None, variables.get("UV_FIND_LINKS", "").split(","))]
        given = [self.python, self.provided, [link for link in self.find_links if "://" in link], self._text]
        commits, members = self._found_by_uv()
        total = hashlib.sha256(without_credentials(f"{given}{commits}{indexes.described(variables)}").encode())
        for path in (*(Path(link) for link in links if "://" not in link), *self._named, *members):
            try:
                for file in projects.inputs(path):
                    with file.open("rb") as content:
                        total.update(os.fsencode(file.name if file == path else file.relative_to(path).as_posix()))
                        total.update(hashlib.file_digest(content, "sha256").digest())
            except OSError as error:
                raise UserError(f"cannot read {error.filename}: {error.strerror}", code="requirements") from error
        return total.hexdigest()[:24]

    def _found_by_uv(self) -> tuple[list[str], list[Path]]:
        """Return the commits of the packages from git, and the folders of the local ones, if the files do not say."""
        build_files = (path / name for path in self._named for name in (*projects.SOURCE_MARKS, "setup.cfg"))
        if not any(map(_FOUND_BY_UV.search, (self._text, *map(_listing, filter(Path.is_file, build_files))))):
            return [], []
        with TemporaryDirectory(prefix="sparkeks-") as scratch:
            lock = self._compile(Path(scratch))
        local = re.findall(r"(?m)^(?:-e |\S+ @ (?=file:)|(?=[./]))(\S+)", lock)
        members = (dependencies.parse(dependencies.MAIN, (), written, self._folder).path for written in local)
        return re.findall(r"(?m)^\S+ @ (git\+\S+)", lock), [path for path in members if path]

    @property
    def _folder(self) -> Path:
        return self.files[0].parent

    @cached_property
    def _text(self) -> str:
        included = (path for path in self._named if _is_list(path))
        return "\n".join(map(_listing, (*self.files, *included, *indexes.uv_files(self._folder))))

    @cached_property
    def _named(self) -> list[Path]:
        """The local files and folders that the requirements name, directly or through other files.

        uv looks for a list beside the file that names it, and for a package in the folder that it runs in.
        """
        found, unread = list[Path](), [*self.files, *indexes.uv_files(self._folder)]
        while unread:
            file = unread.pop()
            pattern = _TOML_PATH if file.suffix in (".toml", ".py") else _PATH
            starts = (file.parent,) if file.name == "pyproject.toml" else (file.parent, self._folder)
            for written, folder in product(pattern.findall(_listing(file)), starts):
                path = dependencies.parse(dependencies.MAIN, (), written, folder).path
                if path and os.path.exists(path) and path not in (*found, *self.files):  # noqa: PTH110 (it never raises)
                    found.append(path)
                    unread += [each for each in (path, path / "pyproject.toml") if _is_list(each)]
        return found

    def _compile(self, scratch: Path) -> str:
        lock, excluded = scratch / "lock.txt", scratch / "excluded.txt"
        excluded.write_text("\n".join(_EXCLUDED))
        # uv keeps the versions that it finds in its output, where it can.
        lock.write_text("\n".join(self.provided))
        self._uv("compile", *self.files, "--universal", "--excludes", excluded, "--output-file", lock)
        return lock.read_text(encoding="utf-8")

    def resolve(self, scratch: Path) -> list[str | Path]:
        """Choose one set of versions for all architectures. Return uv's options to install those the image lacks."""
        lock, excluded = scratch / "lock.txt", scratch / "excluded.txt"
        pins = re.findall(r"(?m)^([\w.-]+)(==\S+)(.*)", self._compile(scratch))
        lock.write_text("\n".join(map("".join, pins)))
        had = [name for name, version, _ in pins if name + version in self.provided]
        excluded.write_text("\n".join([*_EXCLUDED, *had]))
        return ["--constraints", lock, "--excludes", excluded]

    def install(self, resolved: Sequence[str | Path], folder: Path, architecture: str | None) -> list[str]:
        """Install the packages, and return a line for each project of which files are left out.

        This reads the files again, since only they say where each package is. No architecture means this machine.
        """
        folder.mkdir()
        options = [*(f"--requirements={file}" for file in self.files), *resolved, "--no-editable", "--target", folder]
        options += ["--python-platform", _PLATFORMS[architecture]] if architecture else []
        # Without this, uv would not see a change in a folder of source. Unlike --refresh, this also works offline.
        if any(map(projects.is_project, self._named)) or _FOUND_BY_UV.search(self._text):
            options.append("--reinstall")
        # What a compiler made here would not run there. A package of pure Python is still built from its source.
        compilers = dict.fromkeys(("CC", "CXX", "CARGO"), "false") if architecture else {}
        with projects.fresh_builds(folder) as variables:
            self._uv("install", *options, **compilers, **variables)
        left_out = projects.remove_private_files(folder)
        # These hold this machine's paths and the indexes' addresses.
        for record in (*folder.glob("*.dist-info/direct_url.json"), *folder.glob(".lock")):
            record.unlink()
        if any(folder.glob("*.pth")):
            (folder / "sitecustomize.py").write_text(_PTH_FILES)
        return left_out

    def _uv(self, command: str, *arguments: str | Path, **variables: str) -> None:
        links = [f"--find-links={link}" for link in self.find_links]
        links += [option for file in self.files if file.suffix == ".py" for option in _inline_indexes(file)]
        python = ["--python", sys.executable, "--python-version", self.python]
        done = subprocess.run(
            [find_uv_bin(), "pip", command, *arguments, *links, *python, "--quiet", "--color=never"],
            cwd=self._folder,
            env=indexes.environment(self._text) | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            raise Unavailable(done.stderr)


def _is_list(path: Path) -> bool:
    return path.suffix in _LISTS and path.is_file()


def _listing(file: Path) -> str:
    """Return the file's text, or only the inline metadata of a script."""
    if block := requirements.inline(file):
        return re.sub(r"(?m)^# ?(///.*)?", "", block.decode(errors="replace"))
    return read_text(file).replace("\r\n", "\n")


def _inline_indexes(script: Path) -> Iterator[str]:
    """Yield an option for each index in the script's inline metadata, which `uv pip` does not read itself."""
    with suppress(tomllib.TOMLDecodeError):  # uv reports it
        for index in dig(tomllib.loads(_listing(script)), "tool", "uv", "index") or ():
            yield f"--{'default-index' if dig(index, 'default') else 'index'}={dig(index, 'url')}"
