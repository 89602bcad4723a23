import pytest

from sparkeks.model.project import load_stack
from tests.projects import deployed_platform


@pytest.fixture(scope="session")
def platforms(stacks):
    return {name: stack.offline_platform() for name, stack in stacks.items()}


@pytest.fixture(scope="session")
def dev(platforms):
    return platforms["dev"]


@pytest.fixture(scope="session")
def released_dev(released):
    """On Spark 4.0, and without a catalog."""
    return load_stack(released, "dev").offline_platform()


@pytest.fixture(scope="session")
def deployed(stacks):
    """`prod` in three zones, of which the last sells no GPUs."""
    stack = stacks["prod"]
    types = [instance for pool in stack.pools for instance in pool.instance_types]
    everything, no_gpus = [i.name for i in types], [i.name for i in types if not i.gpus]
    offerings = {"us-west-2a": everything, "us-west-2b": everything, "us-west-2c": no_gpus}
    return deployed_platform(stack, offerings, "acme-spark", "registry.test/spark")
