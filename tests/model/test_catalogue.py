import csv
import json

import boto3
import pytest
from botocore.exceptions import ClientError
from botocore.stub import Stubber
from moto import mock_aws

from sparkeks.base.findings import InputError
from sparkeks.base.sizes import GIB
from sparkeks.model.catalogue import Catalogue, load_catalogue
from sparkeks.preflight import catalogue_refresh

# For these, Karpenter's own table counts the interfaces of more than the default network card.
KARPENTER_COUNTS_MORE_PODS = {"i7ie.48xlarge", "i7ie.metal-48xl", "i8ge.48xlarge", "i8ge.metal-48xl"}


def test_sizes_and_prices_agree_with_karpenter(upstream):
    types = load_catalogue().types
    with (upstream / "ec2" / "instance-types.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["type"] in types.keys() - KARPENTER_COUNTS_MORE_PODS]
    assert len(rows) > 1300
    for row in rows:
        instance = types[row["type"]]
        room = instance.allocatable(20 * GIB)
        ours = {
            "arch": instance.arch,
            "family": instance.family,
            "nvme_gb": instance.nvme_gb,
            "allocatable_cpu_millicores": room.cpu_millicores,
            "allocatable_memory_mib": room.memory_mib,
            "allocatable_pods": room.pods,
            "allocatable_ephemeral_storage_gib": room.disk_mib // 1024,
            "allocatable_nvidia_gpu": room.gpus,
            "category": instance.category,
            "generation": instance.generation,
        }
        assert {key: str(value) for key, value in ours.items()} == {key: row[key] for key in ours}, row["type"]
        assert instance.usd_per_hour == (float(row["price_usd_per_hour"] or 0) or None)


def test_every_shipped_pool_has_prices(stacks):
    instances = [i for stack in stacks.values() for pool in stack.pools for i in pool.instance_types]
    assert instances
    assert [i.name for i in instances if not i.usd_per_hour] == []


def test_a_refresh_from_ec2_reproduces_the_shipped_sizes_and_survives_denied_prices(monkeypatch, tmp_path):
    def denied(*_):
        raise ClientError({"Error": {"Code": "AccessDeniedException"}}, "GetProducts")

    monkeypatch.setattr(catalogue_refresh, "_prices", denied)
    shipped = load_catalogue()
    stale = Catalogue({"g6.2xlarge": shipped.types["g6.2xlarge"]}, "old", "old", "2020-01-01")
    with mock_aws():
        fresh, notes = catalogue_refresh.refresh_catalogue(stale, {"region": "us-east-1"})
    assert "AccessDenied" in notes[0]
    assert fresh.prices_date == "2020-01-01"
    assert fresh.types["g6.2xlarge"] == shipped.types["g6.2xlarge"]
    assert {n: i.allocatable(GIB) for n, i in fresh.types.items()} == {
        n: i.allocatable(GIB) for n, i in shipped.types.items()
    }
    (tmp_path / "catalogue.json").write_text(fresh.to_json())
    assert load_catalogue(tmp_path) == fresh


def test_prices_are_read_from_every_page():
    def product(name, usd):
        terms = {"OnDemand": {"t": {"priceDimensions": {"d": {"pricePerUnit": {"USD": usd}}}}}}
        return json.dumps({"product": {"attributes": {"instanceType": name}}, "terms": terms})

    client = boto3.client("pricing", region_name="us-east-1")
    with Stubber(client) as stub:
        stub.add_response("get_products", {"PriceList": [product("a.large", "0.5")], "NextToken": "more"})
        stub.add_response("get_products", {"PriceList": [product("b.large", "2"), product("c.large", "0.0")]})
        assert catalogue_refresh._prices(client, "us-east-1") == {"a.large": 0.5, "b.large": 2.0}


def test_a_damaged_catalogue_is_named(tmp_path):
    (tmp_path / "catalogue.json").write_text('{"format": 1')
    with pytest.raises(InputError, match=r"catalogue\.json: error: not an instance catalogue"):
        load_catalogue(tmp_path)
