"""A local project's wheel, built by the real build backends. They come from the package index."""

import pytest

from sparkeks.run.packages.wheels import Request
from tests.run.trees import write

PROJECT = """
[build-system]
requires = ["{}"]
build-backend = "{}"
[project]
name = "shop"
version = "1"
description = "A shop"
[tool.setuptools.package-data]
"*" = ["*"]
"""


@pytest.mark.parametrize("backend", ["setuptools.build_meta", "flit_core.buildapi", "hatchling.build"])
def test_a_wheel_has_neither_private_nor_deleted_files(tmp_path, backend):
    package = tmp_path / "shop/src/shop"
    write(package, dict.fromkeys(("__init__.py", "old.py", "rates.csv", "prod.env", "local.cfg"), ""))
    build_file = PROJECT.format(backend.partition(".")[0], backend)
    write(tmp_path, {"r.txt": "./shop", "shop/pyproject.toml": build_file, "shop/.gitignore": "*.cfg"})

    def installed(name):
        request = Request([tmp_path / "r.txt"], [], "3.10")
        request.install(request.resolve(tmp_path), tmp_path / name, "amd64")
        return sorted(file.name for file in (tmp_path / name / "shop").iterdir())

    assert installed("first") == ["__init__.py", "old.py", "rates.csv"]
    for name in ("old.py", "prod.env"):
        (package / name).unlink()
    assert installed("second") == ["__init__.py", "rates.csv"]
    assert list(tmp_path.glob("shop/build/*")) == []
