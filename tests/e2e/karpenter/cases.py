"""The jobs that Karpenter and `check` both place, on the pools of `prod`."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

from sparkeks.base import names
from sparkeks.model.pools import PoolSpec
from tests.jobs.support import GPU, RAPIDS, reviewed

CAPACITY, FAMILY = "karpenter.sh/capacity-type", "karpenter.k8s.aws/instance-family"
DRIVER = {"driver m6g.large on-demand": 1}


@dataclass(frozen=True)
class Case:
    patches: list  # to the plain job
    bought: dict  # Karpenter's answer
    pools: dict = field(default_factory=dict)  # changes to the pool files
    left: int = 0  # pods that Karpenter starts no node for

    def stack(self, base):
        specs = {
            name: PoolSpec.model_validate(spec.model_dump(by_alias=True) | self.pools.get(name, {}))
            for name, spec in base.pool_specs.items()
        }
        return replace(base, pool_specs=specs)


def listed(job):
    """The nodes of a reviewed job, in the form of `Case.bought`."""
    nodes = Counter()
    for each in job.nodes:
        nodes[f"{each.pool} {each.instance_type} {each.capacity}"] += each.count
    return nodes


def executors(count, cores=4, memory="20g"):
    return {"executor": {"instances": count, "cores": cores, "memory": memory}}


def selecting(labels, role="executor"):
    return {role: {"nodeSelector": labels}}


def families(any_of=(), rather=()):
    """A node affinity with a required term for each of `any_of`, and a preference for each of `rather`."""

    def term(family):
        return {"matchExpressions": [{"key": FAMILY, "operator": "In", "values": [family]}]}

    affinity = {}
    if any_of:
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": list(map(term, any_of))}
    if rather:
        wishes = [{"weight": 100 - rank, "preference": term(family)} for rank, family in enumerate(rather)]
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = wishes
    return {"executor": {"affinity": {"nodeAffinity": affinity}}}


def disk(gib):
    container = {"name": "spark-kubernetes-executor", "resources": {"requests": {"ephemeral-storage": f"{gib}Gi"}}}
    return {"executor": {"template": {"spec": {"containers": [container]}}}}


_APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"spark-role": "executor"}}}
OWN_NODE = {"executor": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_APART]}}}}

CASES = {
    "graviton-first": Case([executors(6)], DRIVER | {"graviton-memory r6gd.8xlarge spot": 1}),
    "intel-at-gravitons-limit": Case(
        [executors(24)],
        DRIVER | {"graviton-memory r6gd.16xlarge spot": 1, "intel-memory r5d.12xlarge spot": 1},
        {"graviton-memory": {"limits": {"cpu": 64}}},
    ),
    "a-claim-counts-as-its-largest-type": Case(
        [executors(5), OWN_NODE],
        DRIVER | {"graviton-memory r6gd.2xlarge spot": 2, "intel-memory r5d.2xlarge spot": 3},
        {"graviton-memory": {"limits": {"cpu": 128}}},
    ),
    "waiting-pods-get-nodes-in-later-rounds": Case(
        [executors(5, 2, "6g"), GPU, OWN_NODE], DRIVER | {"gpu g6.xlarge spot": 5}
    ),
    "a-memory-limit-counts-what-the-kubelet-sees": Case(
        [executors(14)],
        DRIVER | {"graviton-memory r6gd.16xlarge spot": 1},
        {"graviton-memory": {"limits": {"memory": "480Gi"}}},
    ),
    "equal-weights-go-to-the-last-name": Case(
        [executors(6)], DRIVER | {"intel-memory r5d.8xlarge spot": 1}, {"intel-memory": {"weight": 100}}
    ),
    "a-soft-taint-is-tolerated-last": Case(
        [executors(6)],
        DRIVER | {"intel-memory r5d.8xlarge spot": 1},
        {"graviton-memory": {"taints": [{"key": "example.com/spare", "effect": "PreferNoSchedule"}]}},
    ),
    "bare-metal-is-the-last-resort": Case(
        [executors(6)],
        DRIVER | {"graviton-memory r8gd.24xlarge spot": 1},
        {"graviton-memory": {"families": ["r6gd", "r8gd"], "sizes": ["metal", "24xlarge"]}},
    ),
    "terms-are-dropped-before-preferences": Case(
        [executors(6), families(any_of=["r7gd", "r6id"], rather=["r5d"])],
        DRIVER | {"intel-memory r6id.8xlarge spot": 1},
    ),
    "a-dropped-term-is-never-tried-again": Case(
        [executors(2), families(any_of=["r7gd", "x2gd"], rather=["r5d"])], DRIVER, left=2
    ),
    "no-room-beyond-the-last-pools-limit": Case(
        [executors(6, 4, "8g"), GPU], DRIVER | {"gpu g6.2xlarge spot": 4}, {"gpu": {"limits": {"gpus": 4}}}, left=2
    ),
}

# `check` lists each role's nodes apart, where Karpenter lets the driver share one with executors.
SHARED_NODE = Case(
    [executors(6), *(selecting({names.POOL_LABEL: "graviton-memory"}, role) for role in ("driver", "executor"))],
    {"graviton-memory r6gd.8xlarge on-demand": 1},
)


def seeded(platform):
    """An endless spread of jobs that `check` accepts."""
    rng = random.Random(8)
    kinds = [[], [], [], [], [GPU], [RAPIDS], [GPU, selecting({names.CLASS_LABEL: "mig"})]]
    wishes = [
        *[{}] * 5,
        selecting({CAPACITY: "on-demand"}),
        selecting({names.ARCH_LABEL: "amd64"}),
        selecting({FAMILY: "r7gd"}),
        families(rather=["r6id", "g5"]),
        disk(300),
    ]
    while True:
        kind, cores = rng.choice(kinds), rng.choice([1, 2, 3, 4, 5, 7, 8, 15])
        memory = rng.choice([None, *(f"{cores * share}g" for share in (1, 2, 4, 6, 9))])
        size = executors(rng.randint(1, 12 if kind else 30), cores, memory)
        driver = {"driver": {"cores": rng.choice([1, 2, 4]), "memory": rng.choice(["2g", "5g", "12g"])}}
        name = {"metadata": {"name": f"job-{rng.randrange(1000)}"}}
        if (job := reviewed(platform, name, driver, size, *kind, rng.choice(wishes))).ok:
            yield job
