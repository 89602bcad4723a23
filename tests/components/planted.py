"""What controllers leave in an account, tagged as they tag it."""


def _tags(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def _on(kind, tags):
    return {"TagSpecifications": [{"ResourceType": kind, "Tags": _tags(tags)}]}


def plant_volume(aws, cluster, subnet, tags):
    on = _on("volume", {f"kubernetes.io/cluster/{cluster}": "owned", **tags})
    return aws.client("ec2").create_volume(AvailabilityZone=subnet["AvailabilityZone"], Size=1, **on)["VolumeId"]


def plant(aws, cluster, subnet):
    """Returns each one's id by its kind."""
    ec2, elbv2, id_, vpc = aws.client("ec2"), aws.client("elbv2"), subnet["SubnetId"], subnet["VpcId"]
    owned, balanced = {f"kubernetes.io/cluster/{cluster}": "owned"}, _tags({"elbv2.k8s.aws/cluster": cluster})
    node = _on("instance", {**owned, "karpenter.sh/nodepool": "gpu"})
    interface = _on("network-interface", {"cluster.k8s.amazonaws.com/name": cluster})
    template = _on("launch-template", {**owned, "eks:eks-cluster-name": cluster, "karpenter.sh/nodepool": "gpu"})
    name, image = f"left-{cluster}", ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
    listener = {"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 80}
    group = ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc, **_on("security-group", owned))
    aws.client("elb").create_load_balancer(
        LoadBalancerName=name, Listeners=[listener], Subnets=[id_], SecurityGroups=[group["GroupId"]], Tags=_tags(owned)
    )
    instance = ec2.run_instances(ImageId=image, MinCount=1, MaxCount=1, SubnetId=id_, **node)
    balancer = elbv2.create_load_balancer(Name=name, Type="network", Subnets=[id_], Tags=balanced)
    targets = elbv2.create_target_group(Name=name, Protocol="TCP", Port=80, VpcId=vpc, Tags=balanced)
    launch = ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"ImageId": image}, **template)
    scratch = {"kubernetes.io/created-for/pv/name": "pvc-0", "sparkeks/scratch-of": cluster}
    return {
        "instance": instance["Instances"][0]["InstanceId"],
        "volume": plant_volume(aws, cluster, subnet, scratch),
        "interface": ec2.create_network_interface(SubnetId=id_, **interface)["NetworkInterface"]["NetworkInterfaceId"],
        "balancer": balancer["LoadBalancers"][0]["LoadBalancerArn"],
        "classic": name,
        "targets": targets["TargetGroups"][0]["TargetGroupArn"],
        "group": group["GroupId"],
        "template": launch["LaunchTemplate"]["LaunchTemplateId"],
    }


def alive(aws):
    """The ids of all of those kinds in the region."""
    ec2, elbv2 = aws.client("ec2"), aws.client("elbv2")
    instances = [i for r in ec2.describe_instances()["Reservations"] for i in r["Instances"]]
    return {
        *(i["InstanceId"] for i in instances if i["State"]["Name"] != "terminated"),
        *(v["VolumeId"] for v in ec2.describe_volumes()["Volumes"]),
        *(n["NetworkInterfaceId"] for n in ec2.describe_network_interfaces()["NetworkInterfaces"]),
        *(g["GroupId"] for g in ec2.describe_security_groups()["SecurityGroups"]),
        *(t["LaunchTemplateId"] for t in ec2.describe_launch_templates()["LaunchTemplates"]),
        *(b["LoadBalancerArn"] for b in elbv2.describe_load_balancers()["LoadBalancers"]),
        *(t["TargetGroupArn"] for t in elbv2.describe_target_groups()["TargetGroups"]),
        *(b["LoadBalancerName"] for b in aws.client("elb").describe_load_balancers()["LoadBalancerDescriptions"]),
    }
