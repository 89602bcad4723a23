"""Karpenter's IAM policy and interruption events. Review both when the pinned chart changes."""

from sparkeks.model.aws import kms
from sparkeks.model.aws.iam import Scope, Statement, allow, deny_plain_http

# Rule name: event source, detail type.
INTERRUPTIONS = {
    "health": ("aws.health", "AWS Health Event"),
    "spot": ("aws.ec2", "EC2 Spot Instance Interruption Warning"),
    "rebalance": ("aws.ec2", "EC2 Instance Rebalance Recommendation"),
    "state": ("aws.ec2", "EC2 Instance State-change Notification"),
    "reservation": ("aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning"),
}

_LAUNCH = ["ec2:RunInstances", "ec2:CreateFleet"]
_DESCRIBED = (
    "CapacityReservations",
    "Images",
    "Instances",
    "InstanceStatus",
    "InstanceTypeOfferings",
    "InstanceTypes",
    "LaunchTemplates",
    "PlacementGroups",
    "SecurityGroups",
    "SpotPriceHistory",
    "Subnets",
)


def controller_statements(scope: Scope, node_role_arn: str, queue_arn: str) -> list[Statement]:
    """The stack owns the instance profile, so the controller gets no right to change one."""
    spot = "spot.amazonaws.com"
    account = f"arn:{scope.partition}:iam::{scope.account_id}"
    return [
        *_node_lifecycle(scope),
        *kms.volume_statements(scope),
        allow(
            "Describe",
            [f"ec2:Describe{kind}" for kind in _DESCRIBED],
            ["*"],
            {"StringEquals": {"aws:RequestedRegion": scope.region}},
        ),
        allow("FindAmis", ["ssm:GetParameter"], [f"arn:{scope.partition}:ssm:{scope.region}::parameter/aws/service/*"]),
        allow("List", ["pricing:GetProducts", "iam:ListInstanceProfiles"], ["*"]),
        allow("ReadProfiles", ["iam:GetInstanceProfile"], [f"{account}:instance-profile/*"]),
        allow("ReadCluster", ["eks:DescribeCluster"], [scope.arn("eks", f"cluster/{scope.eks_name}")]),
        allow("Interruptions", ["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"], [queue_arn]),
        allow(
            "PassNodeRole",
            ["iam:PassRole"],
            [node_role_arn],
            {"StringEquals": {"iam:PassedToService": sorted({"ec2.amazonaws.com", f"ec2.{scope.dns_suffix}"})}},
        ),
        # A new account lacks this role. EC2 makes it at the first spot launch, and it outlives the stack.
        allow(
            "FirstSpotLaunch",
            ["iam:CreateServiceLinkedRole"],
            [f"{account}:role/aws-service-role/{spot}/AWSServiceRoleForEC2Spot"],
            {"StringEquals": {"iam:AWSServiceName": spot}},
        ),
    ]


def queue_statements(queue_arn: str) -> list[Statement]:
    senders = {"Service": ["events.amazonaws.com", "sqs.amazonaws.com"]}
    return [
        {**allow("Events", ["sqs:SendMessage"], [queue_arn]), "Principal": senders},
        deny_plain_http("sqs", [queue_arn]),
    ]


def _node_lifecycle(scope: Scope) -> list[Statement]:
    def ec2(*kinds: str, account: str = "*") -> list[str]:
        return [f"arn:{scope.partition}:ec2:{scope.region}:{account}:{kind}/*" for kind in kinds]

    cluster = scope.eks_name
    ours = {
        "StringEquals": {f"aws:ResourceTag/kubernetes.io/cluster/{cluster}": "owned"},
        "StringLike": {"aws:ResourceTag/karpenter.sh/nodepool": "*"},
    }
    as_ours = {
        "StringEquals": {
            f"aws:RequestTag/kubernetes.io/cluster/{cluster}": "owned",
            "aws:RequestTag/eks:eks-cluster-name": cluster,
        },
        "StringLike": {"aws:RequestTag/karpenter.sh/nodepool": "*"},
    }
    at_creation = {"ec2:CreateAction": ["RunInstances", "CreateFleet", "CreateLaunchTemplate"]}
    made = ec2("fleet", "instance", "volume", "network-interface", "launch-template", "spot-instances-request")
    used = ec2("image", "snapshot", account="") + ec2(
        "security-group", "subnet", "capacity-reservation", "placement-group"
    )
    return [
        allow("LaunchWith", _LAUNCH, used),
        allow("LaunchFromOwnTemplates", _LAUNCH, ec2("launch-template"), ours),
        allow("CreateTagged", [*_LAUNCH, "ec2:CreateLaunchTemplate"], made, as_ours),
        allow(
            "TagAtCreation",
            ["ec2:CreateTags"],
            made,
            {**as_ours, "StringEquals": {**as_ours["StringEquals"], **at_creation}},
        ),
        allow(
            "NameOwnInstances",
            ["ec2:CreateTags"],
            ec2("instance"),
            {
                **ours,
                "StringEqualsIfExists": {"aws:RequestTag/eks:eks-cluster-name": cluster},
                "ForAllValues:StringEquals": {
                    "aws:TagKeys": ["eks:eks-cluster-name", "karpenter.sh/nodeclaim", "Name"]
                },
            },
        ),
        allow(
            "DeleteOwn",
            ["ec2:TerminateInstances", "ec2:DeleteLaunchTemplate"],
            ec2("instance", "launch-template"),
            ours,
        ),
    ]
