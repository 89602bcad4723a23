"""Lists what an AWS region holds, of every kind that the blueprint or its controllers create."""

import json
import sys
from typing import Any

import boto3
import jmespath

# Service, call, and the path to each item's name.
_LISTINGS = (
    ("amp", "list_workspaces", "workspaces[].arn"),
    ("autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups[].AutoScalingGroupName"),
    ("codebuild", "list_projects", "projects[]"),
    ("ec2", "describe_addresses", "Addresses[].AllocationId"),
    ("ec2", "describe_instances", "Reservations[].Instances[] | [?State.Name != 'terminated'].InstanceId"),
    ("ec2", "describe_internet_gateways", "InternetGateways[].InternetGatewayId"),
    ("ec2", "describe_launch_templates", "LaunchTemplates[].LaunchTemplateId"),
    ("ec2", "describe_nat_gateways", "NatGateways[?State != 'deleted'].NatGatewayId"),
    ("ec2", "describe_network_interfaces", "NetworkInterfaces[].NetworkInterfaceId"),
    ("ec2", "describe_route_tables", "RouteTables[].RouteTableId"),
    ("ec2", "describe_security_groups", "SecurityGroups[].GroupId"),
    ("ec2", "describe_subnets", "Subnets[].SubnetId"),
    ("ec2", "describe_volumes", "Volumes[].VolumeId"),
    ("ec2", "describe_vpc_endpoints", "VpcEndpoints[?State != 'deleted'].VpcEndpointId"),
    ("ec2", "describe_vpcs", "Vpcs[].VpcId"),
    ("ecr", "describe_repositories", "repositories[].repositoryName"),
    ("eks", "list_clusters", "clusters[]"),
    ("elb", "describe_load_balancers", "LoadBalancerDescriptions[].LoadBalancerName"),
    ("elbv2", "describe_load_balancers", "LoadBalancers[].LoadBalancerArn"),
    ("elbv2", "describe_target_groups", "TargetGroups[].TargetGroupArn"),
    ("events", "list_rules", "Rules[].Name"),
    ("glue", "get_databases", "DatabaseList[].Name"),
    ("iam", "list_instance_profiles", "InstanceProfiles[].InstanceProfileName"),
    ("iam", "list_policies", "Policies[].PolicyName"),
    ("iam", "list_roles", "Roles[?!starts_with(Path, '/aws-service-role/')].RoleName"),
    ("kms", "list_keys", "Keys[].KeyId"),
    ("logs", "describe_log_groups", "logGroups[].logGroupName"),
    ("s3", "list_buckets", "Buckets[].Name"),
    ("sqs", "list_queues", "QueueUrls[]"),
)
_ARGUMENTS = {"list_policies": {"Scope": "Local"}}


def inventory(region: str) -> set[str]:
    """Return each item in the region as `service name`."""

    session, found = boto3.Session(region_name=region), set[str]()
    for service, call, path in _LISTINGS:
        client, given = session.client(service), _ARGUMENTS.get(call, {})
        pages = client.get_paginator(call).paginate(**given) if client.can_paginate(call) else [getattr(client, call)()]
        names = [name for page in pages for name in jmespath.search(path, page) or ()]
        found |= {f"{service} {name}" for name in names if service != "kms" or _is_live_key(client, name)}
    return found


def _is_live_key(kms: Any, key: str) -> bool:
    """Return whether a key costs money. AWS's own keys are free, and so is one that waits to be deleted."""
    about = kms.describe_key(KeyId=key)["KeyMetadata"]
    return bool(about["KeyManager"] == "CUSTOMER" and about["KeyState"] != "PendingDeletion")


if __name__ == "__main__":
    print(json.dumps(sorted(inventory(sys.argv[1]))))
