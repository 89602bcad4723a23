import pytest

from sparkeks.model.runtime import LATEST_RUNTIME
from sparkeks.sandbox import tools
from tests.e2e import spark
from tests.e2e.sandboxes import deployment

PACKAGES = ("torch", "xgboost-cu13", "scikit-learn")
SHARED = "class: gpu\nfamilies: [g6]\nsizes: [xlarge, 2xlarge, 4xlarge]\ntimeSlices: 4\n"


def image_python():
    """Return the GPU image's Python, and the folder of its packages."""
    python = spark.tool(f"spark-{LATEST_RUNTIME.line}") / "bin/python"
    packages = next(tool for tool in tools.required(gpu_packages=PACKAGES) if tool.name == tools.GPU_PACKAGES)
    packages.install(print)
    return python, packages.folder


def reserve(stack):
    reserved = stack.aws.client("ec2").create_capacity_reservation(
        InstanceType="g5.2xlarge", InstancePlatform="Linux/UNIX", AvailabilityZone="us-west-2b", InstanceCount=1
    )
    return reserved["CapacityReservation"]["CapacityReservationId"]


@pytest.fixture(scope="module")
def stack():
    """`dev` with PyTorch and XGBoost, a pool of time slices, and one reserved GPU node in its second zone."""
    with deployment("models", "dev", gpu_packages=PACKAGES) as made:
        made.reservation = reserve(made)
        (made.project / "nodepools/shared.yaml").write_text(SHARED)
        with (made.project / "nodepools/gpu.yaml").open("a") as pool:
            pool.write(f"reservations: [{made.reservation}]\n")
        for index, package in enumerate(PACKAGES):
            made.pulumi("config", "set", "--path", f"sparkeks:image.gpuPythonPackages[{index}]", package)
        made.up()
        # `up` needed only the id. `check` works offline, and so needs the rest.
        pool = made.project / "nodepools/gpu.yaml"
        described = f"{{id: {made.reservation}, instanceType: g5.2xlarge, zone: us-west-2b, count: 1}}"
        pool.write_text(pool.read_text().replace(made.reservation, described))
        yield made
