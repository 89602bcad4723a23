import pytest


@pytest.fixture(autouse=True)
def _no_real_account():
    """Replace the unit tests' guard, which would remove the variables that point at the sandbox."""
