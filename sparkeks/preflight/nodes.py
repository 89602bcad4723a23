"""Checks the nodes' AMIs, capacity reservations and volume key."""

from datetime import UTC, datetime

from sparkeks.model.aws.node_groups import ami_parameter
from sparkeks.model.deferred import is_deferred
from sparkeks.model.platform import Pool, Reservation
from sparkeks.model.rules.reservations import from_ec2, unusable
from sparkeks.preflight.account import Account, Record, Results, finding, if_exists
from sparkeks.providers.reservations import describe

_AWS_EBS_KEY = "alias/aws/ebs"
_ROOT_DEVICE = "/dev/xvda"


def node_image(account: Account) -> Results:
    release, version = account.stack.settings.cluster.ami_release, account.kubernetes_version
    if release == "latest":
        return
    parameter = ami_parameter(version, release, "image_id")
    if if_exists(account.client("ssm").get_parameter, "ParameterNotFound", Name=parameter) is None:
        message = f"{account.stack.region} has no EKS AMI {release} for Kubernetes {version}"
        fix = "set `cluster.amiRelease` to one from https://github.com/awslabs/amazon-eks-ami/releases"
        yield finding("error", "ami", message, fix)
    else:
        yield release


def pool_images(account: Account) -> Results:
    for pool in (pool for pool in account.stack.pools if pool.ami):
        if found := account.ec2("describe_images", "Images", {"image-id": [str(pool.ami)]}):
            yield from _pool_image(pool, found[0])
        else:
            message = f"the AMI {pool.ami} of pool {pool.name} is not available to this account in this region"
            yield finding("error", "ami", message, "copy the AMI to this region, and use the copy's ID")


def _pool_image(pool: Pool, image: Record) -> Results:
    about, wanted = f"the AMI {pool.ami} of pool {pool.name}", pool.instance_types[0].arch
    disks = {disk["DeviceName"]: disk.get("Ebs", {}).get("VolumeSize", 0) for disk in image["BlockDeviceMappings"]}
    if (arch := image["Architecture"].replace("x86_64", "amd64")) != wanted:
        message = f"{about} is for {arch}, but the pool's instance types are {wanted}"
        yield finding("error", "ami", message, f"use an AMI for {wanted}")
    elif image["RootDeviceName"] != _ROOT_DEVICE:
        message = (
            f"{about} has the root device {image['RootDeviceName']}, "
            f"but the pool's disk size and encryption apply to {_ROOT_DEVICE}"
        )
        yield finding("error", "ami", message, "build it on the EKS AL2023 AMI")
    elif (size := disks.get(_ROOT_DEVICE, 0)) > pool.disk_gib:
        yield finding("error", "ami", f"{about} needs a volume of {size} GiB", f"set `diskGib: {size}` or more")
    else:
        yield f"{pool.name} {pool.ami}"


def reservations(account: Account) -> Results:
    for pool in account.stack.pools:
        items = describe(account.client("ec2"), [each.id for each in pool.reservations])
        for written in pool.reservations:
            if written.id in items:
                yield from _reservation(pool, written, items[written.id], account.zones)
            else:
                message = f"{account.stack.region} has no capacity reservation {written.id} for this account"
                yield finding("error", "reservation", message, f"correct or remove it in pool {pool.name}")


def _reservation(pool: Pool, written: Reservation, item: Record, zones: list[str]) -> Results:
    live, about = from_ec2(item), f"pool {pool.name}: "
    for problem in unusable(live, [instance.name for instance in pool.instance_types], zones):
        yield finding(problem.severity, problem.code, about + problem.message, problem.fix)
    if item["InstancePlatform"] != "Linux/UNIX" or item["Tenancy"] != "default":
        message = f"{about}{live.id} is for {item['InstancePlatform']} with {item['Tenancy']} tenancy"
        yield finding("error", "reservation", message, "reserve Linux/UNIX with default tenancy")
    for key in ("instance_type", "zone", "count", "ends"):
        if (given := getattr(written, key)) and given != getattr(live, key):
            message = f"{about}the pool file says {given} for {live.id}, but EC2 says {getattr(live, key)}"
            yield finding("warning", "reservation", message, "correct the pool file, since offline commands rely on it")
    if live.is_block and live.last_use and live.is_active(datetime.now(UTC)):
        message = (
            f"{about}{live.id} is a Capacity Block, whose nodes are drained on {live.last_use:%Y-%m-%d at %H:%M} UTC"
        )
        yield finding("note", "reservation", message)
    begins = f", from {live.starts:%Y-%m-%d %H:%M} UTC" if live.starts and live.starts > datetime.now(UTC) else ""
    free = f"{item['AvailableInstanceCount']} of {live.count or 0} {live.instance_type} free"
    yield f"{live.id}: {free} in {live.zone}{begins}"


def volume_key(account: Account) -> Results:
    """Check the KMS key of the nodes' volumes. An instance whose volume may not use its key is terminated."""
    if own := account.stack.settings.storage.kms_key:
        if not is_deferred(own):
            yield from _own_key(account, own)
        return
    key = account.client("ec2").get_ebs_default_kms_key_id()["KmsKeyId"]
    if (
        key.endswith(_AWS_EBS_KEY)
        or account.client("kms").describe_key(KeyId=key)["KeyMetadata"]["KeyManager"] == "AWS"
    ):
        yield "managed by AWS"
        return
    message = (
        f"this account encrypts EBS volumes with {key} by default, "
        "and nodes start only if that key's policy lets them use it"
    )
    fix = "set `storage.kmsKey` to that key, or allow the account's roles and Auto Scaling to use it through EC2"
    yield finding("warning", "volume-key", message, fix)


def _own_key(account: Account, arn: str) -> Results:
    if not (found := if_exists(account.client("kms").describe_key, "NotFoundException", KeyId=arn)):
        yield finding("error", "volume-key", f"there is no key {arn}", "correct `storage.kmsKey`")
        return
    key = found["KeyMetadata"]
    if key["KeyState"] != "Enabled":
        yield finding("error", "volume-key", f"the key {arn} is {key['KeyState']}", "enable it, or use another key")
    elif key["KeyManager"] == "AWS" or key["KeySpec"] != "SYMMETRIC_DEFAULT":
        message = f"S3 and EBS cannot both use {arn}"
        yield finding("error", "volume-key", message, "use a customer managed, symmetric encryption key")
    else:
        yield arn
