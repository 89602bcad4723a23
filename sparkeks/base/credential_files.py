"""Recognises the files that usually hold credentials."""

import re
from pathlib import Path

_NAMES = re.compile(
    r".*\.(env|pem|key|p12|pfx|jks|keytab|tfvars|kubeconfig)|.*\.tfstate(\..*)?|\.env(\..*)?|id_(rsa|dsa|ecdsa|ed25519)"
    r"|kubeconfig|credentials|(credentials|secrets)\.(json|ya?ml|toml|ini|csv)|.*_accesskeys\.csv",
    re.IGNORECASE,
)


def looks_like_credentials(path: Path) -> bool:
    """Return whether a file's name suggests credentials. A .pem file that holds only certificates does not count."""
    if not (_NAMES.fullmatch(path.name) and path.is_file()):
        return False
    try:
        content = path.read_bytes() if path.suffix == ".pem" else b""
    except OSError:
        return True
    return b"BEGIN CERTIFICATE" not in content or b"PRIVATE KEY" in content
