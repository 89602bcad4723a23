"""Writes a new project that uses the installed package."""

import json
import re
import shutil
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from sparkeks.base.findings import UserError
from sparkeks.base.shipped import shipped
from sparkeks.model.project import NAMESPACE, PROJECT_FILE
from sparkeks.model.project.reference import SCHEMA_FOLDER, write_schemas

_FOLDERS = ("stacks", "nodepools", "examples")
_FILES = (PROJECT_FILE, "__main__.py", "requirements.txt")
_VENDOR = "vendor"
_NAME_LENGTH = 24  # leaves room for a stack's name in the cluster's


def write_project(folder: Path) -> list[str]:
    """Returns warnings. It overwrites nothing: one file in the way stops it before it writes any."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file", "name a new folder")
    if taken := [name for name in (*_FILES, *_FOLDERS, SCHEMA_FOLDER) if (folder / name).exists()]:
        raise UserError(f"{folder} already has {', '.join(taken)}", "name a new or empty folder; nothing was written")
    try:
        for name in _FOLDERS:
            shutil.copytree(shipped(name), folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        requirement, warnings = _requirement(folder)
        texts = {name: shipped(name).read_text() for name in _FILES}
        texts[PROJECT_FILE] = texts[PROJECT_FILE].replace(f"name: {NAMESPACE}", f"name: {_project_name(folder)}", 1)
        texts["requirements.txt"] += f"{requirement}\n"
        if not (folder / ".gitignore").exists():
            texts[".gitignore"] = ".venv/\n__pycache__/\n"
        for name, text in texts.items():
            (folder / name).write_text(text)
        write_schemas(folder)
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}", "name a folder that you may write to") from None
    return warnings


def _project_name(folder: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower()).lstrip("-0123456789")
    return name[:_NAME_LENGTH].rstrip("-") or NAMESPACE


def _requirement(folder: Path) -> tuple[str, list[str]]:
    """Return the line that installs this very sparkeks, from where pip says it came (PEP 610).

    A bare name would ask the package index, where that name is not ours.
    """
    origin = json.loads(metadata.distribution("sparkeks").read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        return f"sparkeks @ {vcs['vcs']}+{url}@{vcs['commit_id']}", []
    path = Path(url2pathname(urlparse(url).path)) if url.startswith("file:") else None
    if path and path.is_file():  # a wheel goes with the project, so that a colleague's clone installs too
        (folder / _VENDOR).mkdir(exist_ok=True)
        shutil.copy(path, folder / _VENDOR)
        return f"./{_VENDOR}/{path.name}", []
    if url and (path is None or path.exists()):
        return f"sparkeks @ {url}", []
    warning = "cannot tell where sparkeks was installed from: add its wheel or git URL to requirements.txt"
    return "# sparkeks @ <its wheel or git URL>", [warning]
