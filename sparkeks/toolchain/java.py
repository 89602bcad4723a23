"""The JDK and Maven. The JDK has the major version of the one in the Spark images."""

import hashlib
import os
import ssl
import struct
import sys
from collections.abc import Sequence
from pathlib import Path

import certifi
from filelock import FileLock

from sparkeks.toolchain import conda

JDK = conda.tool("jdk", "a JDK and Maven", "openjdk=17.0.18", "maven=3.9.16")


def home() -> Path:
    return JDK.folder / ("Library/lib/jvm" if sys.platform == "win32" else "lib/jvm")


def maven() -> Path:
    return JDK.folder / ("Library/bin/mvn.cmd" if sys.platform == "win32" else "bin/mvn")


def variables() -> dict[str, str]:
    """Return the environment variables that make a command use our JDK, which is installed if need be."""
    JDK.install()
    _trust_this_machines_authorities()
    return {"JAVA_HOME": str(home()), "PATH": os.pathsep.join([str(home() / "bin"), *os.get_exec_path()])}


def _trust_this_machines_authorities() -> None:
    """A JDK has its own list, which lacks the authority of a company's proxy. It prefers `jssecacerts` to that list."""
    store, wanted = home() / "lib/security/jssecacerts", key_store(authorities())
    with FileLock(f"{JDK.folder}.lock"):
        if not store.exists() or store.read_bytes() != wanted:
            store.write_bytes(wanted)


def authorities() -> list[bytes]:
    """Return the public certificate authorities, the system's, and those in SSL_CERT_FILE and SSL_CERT_DIR."""
    context, folder = ssl.create_default_context(), ssl.get_default_verify_paths().capath
    # OpenSSL reads its folder of certificates only during a handshake.
    in_folder = [file for file in Path(folder).glob("*.0") if file.exists()] if folder else []
    for file in (Path(certifi.where()), *in_folder):
        context.load_verify_locations(file)
    return sorted(context.get_ca_certs(binary_form=True))


def key_store(certificates: Sequence[bytes]) -> bytes:
    """Return a JKS file that trusts these DER certificates. keytool would start a JVM for each one."""

    def text(value: str) -> bytes:
        return struct.pack(">H", len(value)) + value.encode()

    magic, version, trusted_certificate, created_ms = 0xFEEDFEED, 2, 2, 0
    body = struct.pack(">III", magic, version, len(certificates))
    for alias, der in enumerate(certificates):
        body += struct.pack(">I", trusted_certificate) + text(str(alias)) + struct.pack(">Q", created_ms)
        body += text("X.509") + struct.pack(">I", len(der)) + der
    # The format ends with a digest of the password, which is Java's default, a fixed phrase and the content.
    signed = "changeit".encode("utf-16-be") + b"Mighty Aphrodite" + body
    return body + hashlib.sha1(signed, usedforsecurity=False).digest()
