import json

import pytest

from sparkeks.sandbox.instance import Instance
from tests.e2e.sandboxes import deployment


@pytest.fixture
def dev():
    with deployment("redeploy", "dev") as made:
        made.up()
        made.destroy_leaves_nothing()
        yield made


def test_up_works_again_after_a_destroy_and_another_aws_profile_replaces_nothing(dev):
    dev.up()
    assert {pool["metadata"]["name"] for pool in dev.get("nodepools")} == {pool.name for pool in dev.stack.pools}

    credentials = Instance.current().folder / "home/.aws/credentials"
    credentials.parent.mkdir(exist_ok=True)
    credentials.write_text("[other]\naws_access_key_id = sandbox\naws_secret_access_key = sandbox\n")
    before = dev.inventory()
    dev.pulumi("config", "set", "aws:profile", "other")
    dev.up()
    (last,) = json.loads(dev.pulumi("stack", "history", "--json", "--page-size", "1").stdout)
    assert last["resourceChanges"].keys() == {"same", "update"}
    assert dev.inventory() == before
    assert "other" in dev.outputs["kubeconfig"]
