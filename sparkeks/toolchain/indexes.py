"""The user's package indexes. uv reads its own settings; pip's are handed to it, unless it has its own."""

import configparser
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from sparkeks.base.findings import UserError
from sparkeks.spec.dependencies import without_credentials

_UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
}
_NAMES_DEFAULT = re.compile(r"^[#\s]*(index-url\s*=|default\s*=\s*true)|^\s*(-i|--index-url)\b", re.MULTILINE)
_SOURCES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_EXCLUDE_NEWER")


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config")


def _pip_files() -> list[Path]:
    """Return pip's configuration files in pip's order, in which a later one wins."""
    home, named = Path.home(), os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    config = _config_home()
    folders = (Path("/etc"), home / ".pip", home / "Library/Application Support/pip", config / "pip", Path(sys.prefix))
    return [
        *(folder / name for folder in folders for name in ("pip.conf", "pip.ini")),
        *map(Path, filter(None, [named])),
    ]


def _pip_settings() -> dict[str, str]:
    files = configparser.RawConfigParser()
    try:
        files.read(_pip_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The parser's message quotes the line, which may hold a password.
        where = getattr(error, "source", "one of its files")
        raise UserError(f"pip's settings cannot be read from {where}", "run `pip config debug`") from None
    sections = [files[name] for name in ("global", "install") if name in files]
    given = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    return given | {key[4:].lower().replace("_", "-"): text for key, text in os.environ.items() if key[:4] == "PIP_"}


def uv_files(folder: Path) -> list[Path]:
    """Return the files in which uv finds settings of its own, when it runs in that folder."""
    named = map(Path, filter(None, [os.environ.get("UV_CONFIG_FILE")]))
    places = (folder, *folder.parents, _config_home() / "uv", Path("/etc/uv"))
    return [file for file in (*named, *(place / "uv.toml" for place in places)) if file.is_file()]


def environment(own: str) -> dict[str, str]:
    """Return uv's environment. A default index in `own`, the text of uv's settings and inputs, wins over pip's."""
    pips = {
        _UV_VARIABLES[key]: value.split()
        for key, value in _pip_settings().items()
        if key in _UV_VARIABLES and not (key == "index-url" and _NAMES_DEFAULT.search(own))
    }
    # pip passes over a folder that is missing.
    links = [each for each in pips.get("UV_FIND_LINKS", ()) if "://" in each or Path(each).exists()]
    joined = {name: " ".join(words) for name, words in pips.items()} | {"UV_FIND_LINKS": ",".join(links)}
    return {name: value for name, value in joined.items() if value} | dict(os.environ)


def described(given: Mapping[str, str]) -> str:
    """Describe the settings that decide which packages are found. A renewed token changes nothing."""
    return without_credentials(str([given.get(name) for name in _SOURCES]))
