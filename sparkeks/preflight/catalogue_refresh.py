"""Reads instance types and a region's prices from an AWS account."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from statistics import fmean
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.model.catalogue import Catalogue, RegionPrices, from_ec2
from sparkeks.model.prices import SERVICES
from sparkeks.providers.session import session

_ON_DEMAND_LINUX = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "tenancy": "Shared",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
    "licenseModel": "No License required",
}


def refresh_catalogue(old: Catalogue, login: Mapping[str, Any]) -> tuple[Catalogue, list[str]]:
    """Return the catalogue with the types and prices of the login's region, and notes on what was not refreshed.

    Types that the region lacks stay, since pools name them, and so do other regions' prices.
    """
    region, today = login["region"], date.today().isoformat()
    try:
        aws = session(login)
        ec2 = aws.client("ec2")
        descriptions = list(ec2.get_paginator("describe_instance_types").paginate().search("InstanceTypes[]"))
    except (BotoCoreError, ClientError) as error:
        fix = "use credentials that may call ec2:DescribeInstanceTypes"
        raise UserError(f"cannot read the instance types of {region}: {error}", fix) from None
    known = {name: i.usd_per_hour for name, i in old.types.items() if i.usd_per_hour}
    types = {**old.types, **from_ec2(descriptions, known)}
    fresh = replace(old, types=types, sizes_source=f"EC2 DescribeInstanceTypes in {region}, {today}")

    before = old.for_region(region)
    kept = f"kept the {before.prices_region} prices of {before.prices_date}"
    if names.partition(region) != "aws":
        return fresh, [f"{kept}, since this partition has no Price List API in US dollars"]
    try:
        pricing = aws.client("pricing", region_name="us-east-1")
        on_demand, services = _prices(pricing, region), _service_prices(pricing, region)
    except (BotoCoreError, ClientError) as error:
        return fresh, [f"{kept}, since the Price List API failed: {error}"]
    if not on_demand:
        return fresh, [f"{kept}, since the Price List API has no instance in {region}"]
    notes = [
        f"found no price for {SERVICES[name].usage_type}, so us-east-1's stays"
        for name in SERVICES
        if name not in services
    ]
    try:
        spot = _spot_prices(ec2)
    except (BotoCoreError, ClientError) as error:
        spot = {}
        notes.append(f"left out the spot prices, since ec2:DescribeSpotPriceHistory failed: {error}")
    return replace(fresh, regions={**old.regions, region: RegionPrices(today, on_demand, spot, services)}), notes


def _products(pricing: Any, service: str, **wanted: str | None) -> Iterator[tuple[dict[str, str], float]]:
    """Yield each product's attributes and its on-demand price."""
    filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items() if value]
    for page in pricing.get_paginator("get_products").paginate(ServiceCode=service, Filters=filters):
        for product in map(json.loads, page["PriceList"]):
            for term in product["terms"].get("OnDemand", {}).values():
                for dimension in term["priceDimensions"].values():
                    if usd := float(dimension["pricePerUnit"].get("USD", 0)):
                        yield product["product"]["attributes"], usd


def _prices(pricing: Any, region: str) -> dict[str, float]:
    found = _products(pricing, "AmazonEC2", regionCode=region, **_ON_DEMAND_LINUX)
    return {about["instanceType"]: usd for about, usd in found}


def _service_prices(pricing: Any, region: str) -> dict[str, float]:
    """A usage type starts with a code of its region, such as `SAE1-`, which us-east-1 often leaves out."""
    return {
        name: usd
        for name, service in SERVICES.items()
        for about, usd in _products(pricing, service.code, regionCode=region, productFamily=service.family)
        if re.fullmatch(rf"([A-Z]+\d+-|EU-)?{re.escape(service.usage_type)}", about.get("usagetype", ""))
    }


def _spot_prices(ec2: Any) -> dict[str, float]:
    """Return each type's mean spot price over the zones. A history that starts now has only the current prices."""
    pages = ec2.get_paginator("describe_spot_price_history").paginate(
        StartTime=datetime.now(UTC), ProductDescriptions=["Linux/UNIX"]
    )
    by_type = defaultdict[str, list[float]](list)
    for entry in pages.search("SpotPriceHistory[]"):
        by_type[entry["InstanceType"]].append(float(entry["SpotPrice"]))
    return {name: round(fmean(prices), 6) for name, prices in by_type.items()}
