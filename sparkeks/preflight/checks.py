"""Runs the checks. One that the account will not answer is reported as such, and the rest still run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from sparkeks.base import names
from sparkeks.base.findings import Finding, has_errors
from sparkeks.model.stack import Stack
from sparkeks.preflight import existing, local, network, nodes, permissions, quotas, registries
from sparkeks.preflight.account import Account, Results, error_code, finding, if_exists

_NEAR = timedelta(days=120)
_SPOT_ROLE = "AWSServiceRoleForEC2Spot"


@dataclass
class Outcome:
    name: str
    details: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def status(self) -> str:
        if has_errors(self.findings):
            return "error"
        if any(found.code == "could-not-check" for found in self.findings):
            return "unknown"
        return "warning" if any(found.severity == "warning" for found in self.findings) else "ok"


def identity(account: Account) -> Results:
    stack = account.stack
    try:
        who = account.identity
    except (BotoCoreError, ClientError) as error:
        fix = (
            "sign in, or select a profile with `pulumi config set aws:profile NAME`; "
            f"{stack.region} must be enabled for the account"
        )
        yield finding("error", "credentials", f"cannot sign in to AWS in {stack.region}: {error}", fix)
        return
    yield f"{who['Arn']} in {stack.region}"
    allowed = stack.aws.get("allowedAccountIds")
    if allowed and who["Account"] not in str(allowed):
        message = f"the credentials belong to account {who['Account']}, which aws:allowedAccountIds does not list"
        yield finding("error", "credentials", message, "use that account's credentials")
    if who["Arn"].endswith(":root"):
        yield finding("warning", "root-user", "these are the root user's credentials", "deploy as an IAM role")
    if stack.aws.get("accessKey"):
        message = (
            "the stack's aws:accessKey is encrypted, "
            "so preflight checked the account of your shell's credentials instead"
        )
        yield finding("warning", "credentials", message, "make sure that both belong to the same account")


def cluster_name(account: Account) -> Results:
    name = account.stack.cluster_name
    if account.stack.existing:
        return
    if not (found := account.cluster):
        yield f"{name} is free"
    elif (found.get("tags") or {}).get(names.CLUSTER_TAG) == name:
        yield f"{name} exists, created by sparkeks"
    else:
        message = f"another EKS cluster is named {name}"
        yield finding("error", "name-in-use", message, "set `sparkeks:name`, or `cluster.existing` to deploy onto it")


def version(account: Account) -> Results:
    if account.stack.existing:
        return
    wanted, now = account.stack.settings.cluster.version, datetime.now(UTC)
    listed = account.every("eks", "describe_cluster_versions", "clusterVersions", includeAll=True)
    ends = {
        v["clusterVersion"]: v["endOfStandardSupportDate"] for v in listed if v.get("versionStatus") != "UNSUPPORTED"
    }
    current = ", ".join(sorted(name for name, end in ends.items() if end > now + _NEAR))
    fix = f"set `cluster.version` to one of {current}; upgrade an existing cluster one minor version at a time"
    if wanted not in ends:
        yield finding("error", "version", f"EKS does not offer Kubernetes {wanted} in {account.stack.region}", fix)
    elif ends[wanted] <= now + _NEAR:
        message = (
            f"standard support for Kubernetes {wanted} {'ended' if ends[wanted] <= now else 'ends'} on "
            f"{ends[wanted]:%Y-%m-%d}; from then on a cluster costs $0.60 an hour instead of $0.10"
        )
        yield finding("warning", "version", message, fix)
    else:
        yield f"{wanted}, in standard support until {ends[wanted]:%Y-%m-%d}"


def account_plan(account: Account) -> Results:
    """AWS puts a new account on the Free plan unless its owner chooses otherwise."""
    if account.stack.partition != "aws":
        return
    # An account from before the plans, of July 2025, has none.
    state = if_exists(account.client("freetier", "us-east-1").get_account_plan_state, "ResourceNotFoundException")
    if state and state["accountPlanType"] == "FREE":
        message = "the account is on the Free plan, which allows only Free Tier instance types, so no node would start"
        fix = "upgrade to the Paid plan in the Billing console; credits carry over"
        yield finding("error", "free-plan", message, fix)
    else:
        yield "paid"


def spot_role(account: Account) -> Results:
    if not any("spot" in pool.capacity for pool in account.stack.pools):
        return
    if if_exists(account.client("iam").get_role, "NoSuchEntity", RoleName=_SPOT_ROLE) is None:
        message = (
            f"the account has no {_SPOT_ROLE} yet; the first Spot launch creates it, but if a policy denies that, "
            "jobs wait or run at On-Demand prices"
        )
        fix = "aws iam create-service-linked-role --aws-service-name spot.amazonaws.com"
        yield finding("warning" if account.stack.settings.permissions_boundary else "note", "spot-role", message, fix)
    else:
        yield "exists"


Check = Callable[[Account], Results]
CHECKS: dict[str, Check] = {
    "tools": local.tools,
    "sample values": local.samples,
    "assumed roles": local.roles,
    "Docker login": registries.docker_login,
    "identity": identity,
    "account plan": account_plan,
    "cluster name": cluster_name,
    "existing cluster": existing.cluster,
    "cluster contents": existing.contents,
    "Kubernetes version": version,
    "node image": nodes.node_image,
    "pool AMIs": nodes.pool_images,
    "base images": registries.base_images,
    "volume key": nodes.volume_key,
    "zones": network.zones,
    "reservations": nodes.reservations,
    "existing VPC": network.existing_vpc,
    "vCPU quotas": quotas.vcpus,
    "VPC quota": quotas.vpcs,
    "Elastic IP quota": quotas.addresses,
    "CodeBuild quota": quotas.builds,
    "spot role": spot_role,
    "Glue databases": permissions.databases,
    "Lake Formation": permissions.lake_formation,
    "role policies": permissions.role_policies,
}


def run_check(name: str, account: Account) -> Outcome:
    outcome = Outcome(name)
    try:
        for result in CHECKS[name](account):
            if isinstance(result, str):
                outcome.details.append(result)
            else:
                outcome.findings.append(result)
    except ClientError as error:
        message = f"could not check {name}: {error.operation_name} returned {error_code(error)}"
        fix = f"run this with credentials that are allowed to call {error.operation_name}, or check in the AWS console"
        outcome.findings.append(finding("warning", "could-not-check", message, fix))
    except BotoCoreError as error:
        outcome.findings.append(finding("warning", "could-not-check", f"could not check {name}: {error}"))
    except ResponseParserError:
        message = f"could not check {name}: the response did not come from AWS; a proxy may have answered instead"
        outcome.findings.append(finding("warning", "could-not-check", message))
    return outcome


def preflight(stack: Stack) -> Iterator[Outcome]:
    """Run the checks, and yield the outcome of each one that applies to the stack."""
    account = Account(stack)
    for name in CHECKS:
        outcome = run_check(name, account)
        if outcome.details or outcome.findings:
            yield outcome
        if name in ("identity", "existing cluster") and outcome.status == "error":
            return
