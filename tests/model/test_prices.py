"""A region's prices, from the Price List API to `plan`, `check` and `report`."""

import json
from datetime import date

import pytest
from botocore.client import BaseClient
from moto import mock_aws
from typer.testing import CliRunner

from sparkeks.cli.main import app
from sparkeks.model.catalogue import load_catalogue
from sparkeks.model.project import load_stack
from sparkeks.report.pricing import PriceList

SHIPPED = load_catalogue()
SERVICES = {
    "SAE1-AmazonEKS-Hours:perCluster": 0.1,
    "SAE1-AmazonEKS-Local-Outposts-Hours:perCluster": 9,
    "SAE1-NatGateway-Hours": 0.093,
    "SAE1-RegionalNatGateway-Hours": 9,
    "SAE1-EBS:VolumeUsage.gp3": 0.152,
    "SAE1-PublicIPv4:InUseAddress": 0.005,
    "SAE1-VpcEndpoint-Hours": 0.021,
    "SAE1-LoadBalancerUsage": 0.034,
    "SAE1-Outposts-LoadBalancerUsage": 9,
}


def product(usd, **attributes):
    terms = {"OnDemand": {"t": {"priceDimensions": {"d": {"pricePerUnit": {"USD": str(usd)}}}}}}
    return json.dumps({"product": {"attributes": attributes}, "terms": terms})


@pytest.fixture
def in_sao_paulo(project, monkeypatch):
    """Instances cost twice what they do in us-east-1, and a quarter of that on spot."""
    call, usd = BaseClient._make_api_call, {n: 2 * i.usd_per_hour for n, i in SHIPPED.types.items() if i.usd_per_hour}

    def answer(client, operation, request):
        if operation == "GetProducts":
            asked = {each["Field"]: each["Value"] for each in request["Filters"]}
            assert asked["regionCode"] == "sa-east-1"
            if "tenancy" in asked:
                return {"PriceList": [product(price, instanceType=name) for name, price in usd.items()]}
            return {"PriceList": [product(price, usagetype=kind) for kind, price in SERVICES.items()]}
        if operation == "DescribeSpotPriceHistory":
            zones = ({"InstanceType": n, "SpotPrice": str(p * share)} for n, p in usd.items() for share in (0.2, 0.3))
            return {"SpotPriceHistory": list(zones)}
        return {"InstanceTypes": []} if operation == "DescribeInstanceTypes" else call(client, operation, request)

    file = project / "stacks/Pulumi.dev.yaml"
    file.write_text(file.read_text().replace("us-west-2", "sa-east-1"))
    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    monkeypatch.chdir(project)
    with mock_aws():
        yield project


def run(*arguments):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return result.output


def test_every_figure_follows_the_region_once_its_prices_are_fetched(in_sao_paulo, monkeypatch, tmp_path):
    (before,) = json.loads(run("check", "examples/pi.yaml", "--json"))["jobs"]
    assert (before["prices_region"], before["spot_usd_per_hour"]) == ("us-east-1", None)
    assert "`sparkeks catalogue` fetches those of sa-east-1" in run("plan")
    assert "fetches those of sa-east-1" in PriceList.of({}, None).source([])

    assert run("catalogue").startswith(f"wrote {len(SHIPPED.types)} instance types, with sa-east-1 prices of")
    (after,) = json.loads(run("check", "examples/pi.yaml", "--json"))["jobs"]
    assert after["usd_per_hour"] == pytest.approx(2 * before["usd_per_hour"])
    share = {"spot": 0.5, "on-demand": 2}
    by_hand = sum(
        SHIPPED.types[n["instance_type"]].usd_per_hour * share[n["capacity"]] * n["count"] for n in after["nodes"]
    )
    assert after["spot_usd_per_hour"] == pytest.approx(by_hand, abs=1e-5)
    idle = 730 * (0.1 + 0.093 + 0.005 + 2 * 0.1008) + 40 * 0.152 + 1
    assert json.loads(run("plan", "--json"))["idle_usd_per_month"] == pytest.approx(idle, abs=0.02)
    assert load_stack(in_sao_paulo, "prod").catalogue.types == SHIPPED.types

    platform = load_stack(in_sao_paulo, "dev").offline_platform()
    monkeypatch.chdir(tmp_path)
    of_a_member = PriceList.of({}, platform)
    assert of_a_member.hourly("r7gd.xlarge") == 2 * SHIPPED.types["r7gd.xlarge"].usd_per_hour
    assert of_a_member.source([]) == f"sa-east-1 on-demand prices of {date.today()}"
