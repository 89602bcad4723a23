import os
from unittest import mock

import pytest

from sparkeks.toolchain import java


@pytest.fixture(scope="session", autouse=True)
def _our_jdk():
    """Make `java`, `javac` and Spark use the toolchain's JDK, so that the machine needs none."""
    with mock.patch.dict(os.environ, java.variables()):
        yield


@pytest.fixture(autouse=True)
def _no_real_account():
    """Replace the unit tests' guard, which would remove the variables that point at the sandbox."""
