"""Nothing in a deployment waits that need not."""

from dataclasses import asdict

import pytest

from benchmarks.critical_path import CLUSTER, IMAGE_BUILD, NAT, RELEASE, longest_paths, release_chain


@pytest.fixture(params=["dev", "prod", "autoscaler"])
def resources(request, plans):
    return [asdict(resource) for resource in plans[request.param]]


def test_a_chain_of_releases_runs_through_other_resources():
    edges = {"a": [], "b": ["a"], "gate": ["b"], "c": ["gate", "a"], "alone": []}
    graph = [
        {
            "urn": f"s::p::t::{name}",
            "type": "Gate" if name == "gate" else RELEASE,
            "depends_on": [f"s::p::t::{n}" for n in needs],
        }
        for name, needs in edges.items()
    ]
    assert release_chain(graph) == ["a", "b", "c"]


def test_no_chain_of_releases_is_longer_than_three(resources):
    assert 1 <= len(release_chain(resources)) <= 3


@pytest.mark.parametrize("slow", [NAT, IMAGE_BUILD])
def test_nat_and_images_build_beside_the_control_plane(resources, slow):
    for first, second in ((slow, CLUSTER), (CLUSTER, slow)):
        paths = longest_paths(resources, lambda resource, first=first: resource["type"] == first).values()
        before = [{resource["type"] for resource in path} for path in paths if path[-1]["type"] == second]
        assert before and not any(first in types for types in before)
