from dataclasses import replace

import pytest

from tests.model.kubernetes.support import changed
from tests.planning import plan


@pytest.fixture(scope="session")
def company(stacks):
    """The longest names in GovCloud, with every setting that a company's account asks for."""
    account = "arn:aws-us-gov:iam::000000000000"
    team = {"quota": {"cpu": 8, "memory": "8Gi"}, "members": [f"{account}:role/sso/both", f"{account}:user/ana"]}
    stack = changed(
        stacks["prod"],
        tags={"cost-centre": "data 42"},
        permissionsBoundary=f"{account}:policy/boundary",
        cluster={
            "publicAccess": False,
            "allowedCidrs": ["10.9.0.0/16"],
            "admins": [f"{account}:role/path/deployer", f"{account}:role/sso/both"],
        },
        teams={"t" * 40: team},
    )
    vpc = {"id": "vpc-1", "nodeSubnets": ["subnet-a", "subnet-b"]}
    network = type(stack.settings.network)(existing_vpc=vpc, interface_endpoints=["sts", "ecr.dkr"])
    settings = stack.settings.model_copy(update={"network": network})
    return plan(replace(stack, settings=settings, cluster_name="n" * 40, region="us-gov-east-1"))
