"""One life of the dev stack. When its tests have run, a destroy must leave nothing."""

import pytest

from tests.e2e.sandboxes import deployment


@pytest.fixture(scope="module")
def dev():
    with deployment("cycle", "dev") as made:
        made.up()
        yield made
        made.destroy_leaves_nothing()


def test_up_gives_the_outputs(dev):
    assert dev.outputs["platform"]["cluster"]["name"] == "sparkeks-dev"
    assert {"eks sparkeks-dev", f"s3 {dev.outputs['bucketName']}"} <= dev.inventory() - dev.before


def test_a_second_up_changes_nothing(dev):
    dev.up_changes_nothing()


def test_pi_runs_in_pods(dev):
    dev.run_pi()
