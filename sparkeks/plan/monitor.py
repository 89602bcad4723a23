"""Stands in for the Pulumi engine: it records what a program registers, and answers its lookups."""

import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi
from google.protobuf import json_format, struct_pb2
from pulumi import _types
from pulumi.runtime import mocks, rpc
from pulumi.runtime.proto import resource_pb2

from sparkeks.base.findings import UserError
from sparkeks.model.stack import Stack
from sparkeks.plan import control_plane
from sparkeks.plan.account import Answer, Seen, answers, placeholders

MASK = "[secret]"
# Other modules have lookups of the same names, such as rds.getCluster.
_ANSWERED = ("aws.index", "aws.ec2", "aws.eks", "aws.ssm")
# Outputs that are not text, by type.
_STRUCTURED: dict[str, dict[str, Any]] = {
    "aws:ec2/launchTemplate:LaunchTemplate": {"latestVersion": 1},
    "aws:eks/nodeGroup:NodeGroup": {
        "resources": [{"autoscalingGroups": [{"name": "<the group's Auto Scaling group>"}]}]
    },
}


@dataclass(frozen=True)
class Planned:
    """A resource that the program would create. The fields are the keys of `plan --json`."""

    urn: str
    type: str
    inputs: dict[str, Any]
    depends_on: list[str]
    retain_on_delete: bool = False
    ignore_changes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.urn.split("::", 3)[3]


class _Echo(mocks.Mocks):
    """Mocks for the resources that a program reads with `get`. The monitor answers everything else."""

    def call(self, args: mocks.MockCallArgs) -> tuple[dict[str, Any], list[tuple[str, str]]]:
        return {}, []

    def new_resource(self, args: mocks.MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        return args.resource_id, {"outputs": {}, **args.inputs}


class Monitor(mocks.MockMonitor):
    def __init__(self, region: str | None, stack: Stack | None, account: Mapping[str, Answer]) -> None:
        super().__init__(_Echo())
        self.planned: dict[str, Planned] = {}
        self.unanswered: dict[str, None] = {}
        self._region, self._stack, self._account = region, stack, account
        self._platform: Any = None
        self._seen = Seen()
        self._list_outputs: dict[str, list[str]] = {}
        self._text_outputs: dict[str, list[str]] = {}

    @property
    def stack(self) -> Stack | None:
        return self._platform.stack if self._platform else self._stack

    def Invoke(self, request: Any) -> Any:
        args, function = json_format.MessageToDict(request.args), request.tok.rpartition(":")[2]
        module = re.split(r"/|:(?=get)", request.tok)[0].replace(":", ".")
        if request.tok == "pulumi:pulumi:getResource":
            found = self.resources[args["urn"]]._asdict()
        elif module in _ANSWERED and (answer := self._answers(request.provider, args).get(function)):
            found = answer(args)
        else:
            self.unanswered[f"the lookup {module.removesuffix('.index')}.{function}"] = None
            found = {**placeholders(request.tok), **args}
        return resource_pb2.ResourceInvokeResponse(**{"return": _struct(found)})

    def _answers(self, provider: str, args: Mapping[str, Any]) -> Mapping[str, Answer]:
        explicit = self.planned.get(provider.rpartition("::")[0])
        region = args.get("region") or (explicit and explicit.inputs.get("region")) or self._region
        if not (region := region or (self.stack and self.stack.region)):
            raise UserError("aws:region is not set", "set it like `aws:region: us-west-2`", code="region")
        return {**answers(str(region), self.stack, self._seen), **self._account}

    def ReadResource(self, request: Any) -> Any:
        kind = request.type.rpartition(":")[2]
        self.unanswered[f"the {kind} {request.id}" if kind == "StackReference" else f"{kind}.get({request.id})"] = None
        return super().ReadResource(request)  # type: ignore[no-untyped-call]

    def note_resource(self, args: pulumi.ResourceTransformationArgs) -> None:
        """Find the platform, and learn from a resource's class which of its outputs need a placeholder."""
        if args.type_ == "sparkeks:index:SparkPlatform":
            self._platform = args.resource
        if args.type_ not in self._text_outputs and args.type_.startswith(("aws:", "awsx:", "random:")):
            kinds = _types.resource_types(type(args.resource))
            self._list_outputs[args.type_] = [name for name, kind in kinds.items() if kind == typing.Sequence[str]]
            self._text_outputs[args.type_] = [name for name, kind in kinds.items() if kind is str]
        elif args.type_.startswith("pulumi-python:") and isinstance(args.props, dict):
            self._text_outputs[args.type_] = [name for name, value in args.props.items() if value is None]

    def make_urn(self, parent: str, type_: str, name: str) -> str:
        """Build a URN as the engine does. The SDK's mock keeps only the nearest parent's type."""
        outer = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
        qualified = type_ if outer == "pulumi:pulumi:Stack" else f"{outer}${type_}"
        return f"urn:pulumi:{pulumi.get_stack()}::{pulumi.get_project()}::{qualified}::{name}"

    def RegisterResource(self, request: Any) -> Any:
        urn = self.make_urn(request.parent, request.type, request.name)
        inputs = json_format.MessageToDict(request.object)
        needs = {*request.dependencies, *([request.provider.rpartition("::")[0]] if request.provider else [])}
        if request.type == control_plane.COMPONENT:
            return self._control_plane(urn, request.name, inputs, needs)
        made = {name: f"<{request.name}.{name}>" for name in self._text_outputs.get(request.type, ())}
        if request.remote:
            # A component in a plugin, such as awsx's VPC. Its lists are of subnets, one in each zone.
            self.unanswered[f"the component {request.type}"] = None
            count = int(inputs.get("numberOfAvailabilityZones") or len(inputs.get("availabilityZoneNames", ())) or 3)
            lists = {
                name: [f"<{request.name}.{name}[{n}]>" for n in range(count)]
                for name in self._list_outputs.get(request.type, ())
            }
            return resource_pb2.RegisterResourceResponse(urn=urn, object=_struct({**made, **lists}))
        if not request.custom:
            return resource_pb2.RegisterResourceResponse(urn=urn)
        if request.type == "aws:ec2/subnet:Subnet" and "availabilityZone" in inputs:
            self._seen.subnets[f"<{request.name}.id>"] = inputs["availabilityZone"]
        planned = Planned(
            urn,
            request.type,
            _shown(inputs),
            depends_on=self._known(needs),
            retain_on_delete=request.retainOnDelete,
            ignore_changes=tuple(request.ignoreChanges),
        )
        self._record(planned)
        id_, state = f"<{request.name}.id>", {**made, **_STRUCTURED.get(request.type, {}), **inputs}
        self.resources[urn] = self.ResourceRegistration(urn, id_, state)
        return resource_pb2.RegisterResourceResponse(urn=urn, id=id_, object=_struct(state))

    def _control_plane(self, urn: str, name: str, inputs: dict[str, Any], needs: set[str]) -> Any:
        """Record the cluster that `eks.Cluster` would create. A plan does not run the pulumi-eks plugin."""
        child_name = f"{name}-eksCluster"
        child = self.make_urn(urn, control_plane.RESOURCE, child_name)
        cluster = control_plane.cluster_inputs(_shown(inputs))
        self._record(Planned(child, control_plane.RESOURCE, cluster, self._known(needs | _references(inputs))))
        self.resources[child] = self.ResourceRegistration(child, cluster["name"], control_plane.cluster_state(cluster))
        reference = {rpc._special_sig_key: rpc._special_resource_sig, "urn": child, "id": cluster["name"]}
        depends = {"eksCluster": resource_pb2.RegisterResourceResponse.PropertyDependencies(urns=[child])}
        return resource_pb2.RegisterResourceResponse(
            urn=urn, object=_struct({"eksCluster": reference}), propertyDependencies=depends
        )

    def _record(self, planned: Planned) -> None:
        if self.planned.setdefault(planned.urn, planned) is not planned:
            raise pulumi.RunError(f"two resources have the same name: {planned.urn}")

    def _known(self, urns: set[str]) -> list[str]:
        """Keep the URNs of planned resources. The SDK has already replaced each local component with its resources."""
        return sorted(urns & self.planned.keys())


def _shown(value: Any) -> Any:
    """Return the inputs with secrets masked, resources as their ids, and whole numbers as integers."""
    if isinstance(value, list):
        return [_shown(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, dict):
        return value
    signature = value.get(rpc._special_sig_key)
    if signature == rpc._special_secret_sig or value.keys() == {"secure"}:
        return MASK
    if signature == rpc._special_resource_sig:
        return value.get("id") or value["urn"]
    return {key: _shown(value[key]) for key in sorted(value) if key != "__provider"}


def _references(inputs: Mapping[str, Any]) -> set[str]:
    return {value["urn"] for value in inputs.values() if isinstance(value, dict) and "urn" in value}


def _struct(data: Mapping[str, Any]) -> struct_pb2.Struct:
    struct = struct_pb2.Struct()
    struct.update(data)
    return struct
