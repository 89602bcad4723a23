import pytest

from tests.e2e.sandboxes import KEEP, asked_for, deployment, runtimes_for
from tests.e2e.steps import TEAM


@pytest.fixture(scope="package")
def deployed(request):
    with deployment(
        "dev",
        "dev",
        reuse=True,
        runtimes=runtimes_for(request),
        rapids=KEEP or "rapids" in asked_for(request, "installs"),
    ) as made:
        if "eks sparkeks-dev" not in made.before:
            made.up()
        yield made


@pytest.fixture
def dev(deployed):
    """No job outlives its test."""
    yield deployed
    deployed.kubectl("delete", "scheduledsparkapplications,sparkapplications", "--all", "-n", TEAM)
