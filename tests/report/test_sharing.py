import random

import pytest

from sparkeks.report.aggregate import Node
from sparkeks.report.attempt import Pod
from sparkeks.report.sharing import shares

NODES = [Node(f"i-{number}", "big") for number in range(3)]


def moment_by_moment(attempts, node):
    owed = [0.0] * len(attempts)
    here = [[pod for pod in pods if pod.node == node] for pods in attempts]
    for time in range(200):
        weights = [sum(pod.cores for pod in pods if pod.start <= time < pod.end) for pods in here]
        if not any(weights):
            weights = [any(p.start <= time for p in pods) and any(time < p.end for p in pods) for pods in here]
        for index, weight in enumerate(weights):
            owed[index] += weight and weight / sum(weights)
    return owed


@pytest.mark.parametrize("seed", range(20))
def test_shares_equal_a_split_of_each_moment(seed):
    rng = random.Random(seed)

    def pod():
        start = rng.randrange(150)
        return Pod(rng.choice([*NODES, None]), start, start + rng.randrange(50), rng.randint(1, 8))

    attempts = [[pod() for _ in range(rng.randint(1, 5))] for _ in range(6)]
    found = shares(attempts)
    for node in NODES:
        assert [share.get(node, 0) for share in found] == pytest.approx(moment_by_moment(attempts, node))
