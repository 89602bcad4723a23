"""Where warm nodes run, and what they add to a pool's limits."""

from collections.abc import Mapping, Sequence

from sparkeks.model.platform import Cap, Pool


def warm_zones(pools: Sequence[Pool], offerings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the zone of each warm pool whose type is sold. A job stays in one zone, so they share one if they can."""
    types = {pool.name: pool.warm.instance.name for pool in pools if pool.warm}
    ranked = sorted(offerings, key=lambda zone: (-sum(name in offerings[zone] for name in types.values()), zone))
    selling = {pool: [zone for zone in ranked if name in offerings[zone]] for pool, name in types.items()}
    return {pool: zones[0] for pool, zones in selling.items() if zones}


def node_limits(pool: Pool) -> Cap:
    """Return the autoscaler's limits. A warm node that a job cannot use must not take the room promised to the job."""
    if not pool.warm:
        return pool.limits
    limits, extra = pool.limits, pool.charge(pool.warm.instance, "cluster-autoscaler") * pool.warm.nodes
    return Cap(
        cpu_millicores=limits.cpu_millicores + extra.cpu_millicores,
        memory_mib=limits.memory_mib and limits.memory_mib + extra.memory_mib,
        gpus=limits.gpus and limits.gpus + extra.gpus,
    )
