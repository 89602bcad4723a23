"""Which zones a stack uses."""

from collections.abc import Collection, Mapping, Sequence

from sparkeks.base.findings import UserError
from sparkeks.model.platform import Pool
from sparkeks.model.stack import Stack

# EKS runs no control plane in these zones. They are ids, since zone names differ between accounts.
UNUSABLE_ZONE_IDS = ("use1-az3", "usw1-az2", "cac1-az3")


def site_zones(
    stack: Stack,
    available: Mapping[str, str],
    sold: Mapping[str, Collection[str]],
    recorded: Sequence[str] = (),
    subnet_zones: Sequence[str] | None = None,
) -> tuple[list[str], list[str]]:
    """Return the stack's zones, and the names of the pools whose instance types none of them offers.

    `available` maps the region's ordinary zones to their ids, and `sold` to their instance types. `recorded` is what
    an earlier deployment chose, and `subnet_zones` where an existing VPC's node subnets lie.
    """
    usable = sorted(name for name, id_ in available.items() if id_ not in UNUSABLE_ZONE_IDS)
    choices = f"the zones that can hold an EKS cluster here are {', '.join(usable) or 'none'}"
    system_type = stack.settings.cluster.system_nodes.instance_type

    reserved = {each.zone for pool in stack.pools for each in pool.reservations}

    def lacks(zone: str) -> tuple[bool, bool, int]:
        types = sold.get(zone, ())
        return system_type not in types, zone not in reserved, sum(not sells(types, pool) for pool in stack.pools)

    wanted = stack.settings.network.zones if subnet_zones is None else sorted(set(subnet_zones))
    if not isinstance(wanted, int):
        zones = list(wanted)
    elif len(recorded) == wanted:
        zones = list(recorded)
    elif len(usable) < wanted:
        raise UserError(f"the stack asks for {wanted} zones, but {choices}", "lower `network.zones`", code="zone")
    else:
        zones = sorted(sorted(usable, key=lacks)[:wanted])

    setting = "network.zones" if subnet_zones is None else "network.existingVpc.nodeSubnets"
    if len(zones) < 2:
        raise UserError(f"EKS needs two zones, and has only {', '.join(zones)}", f"add to `{setting}`", code="zone")
    if bad := [zone for zone in zones if zone not in usable]:
        raise UserError(f"cannot use {', '.join(bad)}: {choices}", f"change `{setting}`", code="zone")
    if lacking := [zone for zone in zones if system_type not in sold.get(zone, ()) and not stack.existing]:
        message = f"the system nodes' type {system_type} is not offered in {', '.join(lacking)}"
        raise UserError(message, f"set `cluster.systemNodes.instanceType`, or change `{setting}`", code="zone")
    return zones, [pool.name for pool in stack.pools if not any(sells(sold.get(zone, ()), pool) for zone in zones)]


def sells(types: Collection[str], pool: Pool) -> bool:
    return any(instance.name in types for instance in pool.instance_types)
