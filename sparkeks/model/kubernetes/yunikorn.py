"""Values of YuniKorn, and its queues."""

from collections.abc import Iterable

from sparkeks.base import names
from sparkeks.base.yamlfile import dump_yaml
from sparkeks.model import pins
from sparkeks.model.kubernetes import system
from sparkeks.model.kubernetes.common import CONFINED, Values, critical, mirrored, on_system_nodes, resources
from sparkeks.model.platform import Team
from sparkeks.model.stack import Stack


def values(stack: Stack) -> Values:
    # The chart's `Always` would count each restart against Docker Hub's limit on anonymous pulls.
    image = {"pullPolicy": "IfNotPresent"}
    return {
        **on_system_nodes(stack),
        **critical(stack),
        "image": image,
        "resources": resources(system.YUNIKORN),
        "schedulerSecurityContext": CONFINED,
        "web": {"image": image, "resources": resources(system.YUNIKORN_WEB)},
        "webSecurityContext": CONFINED,
        # It would hand every pod in the cluster to YuniKorn. Jobs name the scheduler themselves.
        "embedAdmissionController": False,
        "yunikornDefaults": {
            "queues.yaml": dump_yaml(queues(stack.teams)),
            # A gang takes four scheduling intervals to start, and the default is a second.
            "service.schedulingInterval": "200ms",
            "service.placeholderImage": mirrored(stack, pins.PLACEHOLDER_IMAGE),
        },
    }


def queues(teams: Iterable[Team]) -> Values:
    """Return a queue for each team. A pod's namespace chooses its queue, and a namespace without one is refused."""
    root = {"name": "root", "submitacl": "*", "queues": [_queue(team) for team in teams]}
    partition = {
        "name": "default",
        "placementrules": [{"name": "tag", "value": "namespace", "create": False}],
        # Spreading pods, the default, would keep every node just busy enough to stay.
        "nodesortpolicy": {"type": "binpacking"},
        "queues": [root],
    }
    return {"partitions": [partition]}


def _queue(team: Team) -> Values:
    quota = team.quota
    # A resource that is left out has no limit, so a quota of no GPUs is written too.
    most = {"vcore": f"{quota.cpu_millicores}m", "memory": f"{quota.memory_mib}Mi", names.GPU: str(quota.gpus or 0)}
    return {"name": team.name, "resources": {"max": most}}
