"""The Pulumi components. `SparkPlatform` is the whole platform, and the others are its parts. See docs/library.md."""

from .cluster import Cluster, ClusterArgs
from .context import Cloud
from .images import Images, ImagesArgs
from .karpenter import Karpenter, KarpenterArgs, NodePools, NodePoolsArgs
from .network import Network, NetworkArgs, NetworkRef
from .platform import SparkPlatform, SparkPlatformArgs, current_stack
from .storage import Storage, StorageArgs
from .teams import Teams, TeamsArgs
from .workloads import Workloads, WorkloadsArgs

__all__ = [
    "Cloud",
    "Cluster",
    "ClusterArgs",
    "Images",
    "ImagesArgs",
    "Karpenter",
    "KarpenterArgs",
    "Network",
    "NetworkArgs",
    "NetworkRef",
    "NodePools",
    "NodePoolsArgs",
    "SparkPlatform",
    "SparkPlatformArgs",
    "Storage",
    "StorageArgs",
    "Teams",
    "TeamsArgs",
    "Workloads",
    "WorkloadsArgs",
    "current_stack",
]
