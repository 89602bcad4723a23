"""Values of the two DaemonSets on GPU nodes."""

from sparkeks.base import names
from sparkeks.base.yamlfile import dump_yaml
from sparkeks.model import daemons
from sparkeks.model.kubernetes.common import QUICK_ROLLOUT, Values, on_gpu_nodes, resources
from sparkeks.model.stack import Stack


def device_plugin_values(stack: Stack) -> Values:
    return {
        **on_gpu_nodes(stack),
        "updateStrategy": QUICK_ROLLOUT,
        "resources": resources(daemons.DEVICE_PLUGIN),
        # The nodes' boot script makes the runtime ignore NVIDIA_VISIBLE_DEVICES, which any pod can set, and honour
        # these mounts, which Pod Security forbids to all but the plugin. Neither half works alone.
        "deviceListStrategy": "volume-mounts",
        # Slices are advertised as nvidia.com/gpu, the only name that Spark can ask for. Whole GPUs still work.
        **({"migStrategy": "single", "securityContext": {"privileged": True}} if _has_mig(stack) else {}),
        **_time_slices(stack),
    }


def _time_slices(stack: Stack) -> Values:
    """Configure time slicing for each pool that has it. A node's label picks its configuration."""
    configs = {
        pool.labels[names.PLUGIN_CONFIG_LABEL]: {
            "sharing": {
                # Two slices may be of the same GPU, and give no more of it than one.
                "timeSlicing": {
                    "failRequestsGreaterThanOne": True,
                    "resources": [{"name": names.GPU, "replicas": slices}],
                }
            }
        }
        for pool in stack.pools
        if (slices := pool.time_slices)
    }
    files = {name: dump_yaml({"version": "v1", **config}) for name, config in {"whole": {}, **configs}.items()}
    # With a configuration and no strategy, the chart assumes MIG.
    no_mig = {} if _has_mig(stack) else {"migStrategy": "none"}
    return {**no_mig, "config": {"map": files, "default": "whole"}} if configs else {}


def dcgm_exporter_values(stack: Stack) -> Values:
    privileged = {"privileged": True, "allowPrivilegeEscalation": True}
    return {
        **on_gpu_nodes(stack),
        **QUICK_ROLLOUT,
        # Its use grows with the number of GPUs, and the chart's limit is too low for a node with eight.
        "resources": resources(daemons.DCGM_EXPORTER, limit_mib=1024),
        "serviceMonitor": {"enabled": False},
        "service": {"enable": False},
        **({"securityContext": privileged} if _has_mig(stack) else {}),
    }


def _has_mig(stack: Stack) -> bool:
    """Say whether any pool uses MIG. Since toolkit 1.18, only a privileged container can list MIG slices."""
    return any(pool.mig for pool in stack.pools)
