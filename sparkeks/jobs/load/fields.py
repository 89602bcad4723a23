"""The fields of a SparkApplication.

The operator's own types are from the custom resource definitions of kubeflow/spark-operator v2.5.2. Kubernetes' types
come from lightkube's models, under their own names, except for the metadata that every job has.

Each shape lists its fields as `name`, or `name:type` where the type is not text. `name!` is required. A type is `int`
(`int>=N` with a minimum), `bool`, `quantity`, `port` (a number or a name), `any` (a mapping that is not looked into),
choices as `a|b`, another shape, `[type]` for a list, or `{type}` for a mapping with free keys.
"""

import functools
import re
from dataclasses import dataclass

import msgspec

_ROLE = """
    affinity:Affinity annotations:{text} configMaps:[NamePath] coreLimit coreRequest cores:int>=1 dnsConfig:PodDNSConfig
    env:[EnvVar] envFrom:[EnvFromSource] envSecretKeyRefs:{NameKey} envVars:{text} gpu:Gpu hostAliases:[HostAlias]
    hostNetwork:bool image initContainers:[Container] javaOptions labels:{text} lifecycle:Lifecycle memory memoryLimit
    memoryOverhead nodeSelector:{text} podSecurityContext:PodSecurityContext ports:[SparkPort] priorityClassName
    schedulerName secrets:[Secret] securityContext:SecurityContext serviceAccount shareProcessNamespace:bool
    sidecars:[Container] template:PodTemplate terminationGracePeriodSeconds:int>=0 tolerations:[Toleration]
    volumeMounts:[VolumeMount]
"""
_EXPOSED = "ingressAnnotations:{text} ingressTLS:[Tls] serviceAnnotations:{text} serviceLabels:{text} serviceType"

_SHAPES = {
    "SparkApplication": "apiVersion kind metadata!:Metadata spec!:Spec status:any",
    "ScheduledSparkApplication": "apiVersion kind metadata!:Metadata spec!:Schedule status:any",
    "Metadata": """
        name namespace labels:{text} annotations:{text} generateName finalizers:[text] ownerReferences:[any]
        creationTimestamp deletionTimestamp deletionGracePeriodSeconds:int generation:int managedFields:[any]
        resourceVersion selfLink uid
    """,
    "Schedule": """
        concurrencyPolicy:Allow|Forbid|Replace failedRunHistoryLimit:int>=0 schedule! successfulRunHistoryLimit:int>=0
        suspend:bool template!:Spec timeZone
    """,
    "Spec": """
        arguments:[text] batchScheduler batchSchedulerOptions:Batch deps:Deps driver:Driver
        driverIngressOptions:[DriverIngress] dynamicAllocation:Dynamic executor:Executor failureRetries:int
        hadoopConf:{text} hadoopConfigMap image imagePullPolicy:Always|IfNotPresent|Never imagePullSecrets:[text]
        mainApplicationFile! mainClass memoryOverheadFactor mode:cluster|client monitoring:Monitoring
        nodeSelector:{text} proxyUser pythonVersion:2|3 restartPolicy:Restart retryInterval:int sparkConf:{text}
        sparkConfigMap sparkUIOptions:Ui sparkVersion suspend:bool timeToLiveSeconds:int type:Java|Python|Scala|R
        volumes:[Volume]
    """,
    "Driver": _ROLE + "kubernetesMaster podName serviceAnnotations:{text} serviceLabels:{text}",
    "Executor": _ROLE + "deleteOnTermination:bool instances:int>=1",
    "Batch": "priorityClassName queue resources:{quantity}",
    "Deps": """
        archives:[text] excludePackages:[text] files:[text] jars:[text] packages:[text] pyFiles:[text]
        repositories:[text]
    """,
    "Dynamic": """
        enabled:bool initialExecutors:int>=0 maxExecutors:int>=1 minExecutors:int>=0 shuffleTrackingEnabled:bool
        shuffleTrackingTimeout:int
    """,
    "Restart": """
        onFailureRetries:int>=0 onFailureRetryInterval:int>=1 onSubmissionFailureRetries:int>=0
        onSubmissionFailureRetryInterval:int>=1 type:Never|Always|OnFailure
    """,
    "Monitoring": """
        exposeDriverMetrics!:bool exposeExecutorMetrics!:bool metricsProperties metricsPropertiesFile
        prometheus:Prometheus
    """,
    "Prometheus": "configFile configuration jmxExporterJar! port:int>=1024 portName",
    "Ui": _EXPOSED + " servicePort:int servicePortName",
    "DriverIngress": _EXPOSED + " ingressURLFormat! servicePort!:int servicePortName!",
    "Tls": "hosts:[text] secretName",
    "Gpu": "name! quantity!:int>=0",
    "NamePath": "name! path!",
    "NameKey": "key! name!",
    "Secret": "name! path! secretType!",
    "SparkPort": "containerPort!:int name! protocol!",
    "PodTemplate": "apiVersion kind metadata:Metadata spec:PodSpec",
}
# What the API server validates beyond the types in lightkube's models. Spark adds a template's container itself.
_REFINED = {
    "Container": "imagePullPolicy:Always|IfNotPresent|Never",
    "LabelSelectorRequirement": "operator!:In|NotIn|Exists|DoesNotExist",
    "NodeSelectorRequirement": "operator!:In|NotIn|Exists|DoesNotExist|Gt|Lt",
    "PodSpec": "containers:[Container] overhead:{quantity} terminationGracePeriodSeconds:int>=0",
    "PreferredSchedulingTerm": "weight!:int>=1",
    "ResourceRequirements": "limits:{quantity} requests:{quantity}",
    "Toleration": "effect:NoSchedule|PreferNoSchedule|NoExecute| operator:Equal|Exists|",
    "TopologySpreadConstraint": "maxSkew!:int>=1 whenUnsatisfiable!:DoNotSchedule|ScheduleAnyway",
    "VolumeResourceRequirements": "limits:{quantity} requests:{quantity}",
    "WeightedPodAffinityTerm": "weight!:int>=1",
}
# The operator is built with an older release of Kubernetes' types, which lacks these fields.
NEWER_THAN_THE_OPERATOR = {
    "ClusterTrustBundleProjection": {"user"},
    "ConfigMapVolumeSource": {"defaultUser"},
    "Container": {"restartPolicyRules"},
    "DownwardAPIVolumeFile": {"user"},
    "DownwardAPIVolumeSource": {"defaultUser"},
    "EmptyDirVolumeSource": {"mode"},
    "EnvVarSource": {"fileKeyRef"},
    "GRPCAction": {"mode"},
    "HTTPGetAction": {"protocol"},
    "KeyToPath": {"user"},
    "Lifecycle": {"stopSignal"},
    "PodSpec": {"evictionResponders", "hostnameOverride", "schedulingGroup"},
    "ProjectedVolumeSource": {"defaultUser"},
    "SecretVolumeSource": {"defaultUser"},
    "ServiceAccountTokenProjection": {"user"},
    "VolumeMount": {"bindMountOptions"},
    "VolumeProjection": {"podCertificate"},
}
_FROM_LIGHTKUBE = {
    "str": "text",
    "dict": "{text}",
    "Quantity": "quantity",
    "IntOrString": "port",
    "ObjectMeta": "Metadata",
}


@dataclass(frozen=True)
class Field:
    type: str
    required: bool


def is_shape(kind: str) -> bool:
    return kind[0].isupper() and "|" not in kind


@functools.cache
def shape(name: str) -> dict[str, Field]:
    if name in _SHAPES:
        return _parsed(_SHAPES[name])
    return _kubernetes_shape(name) | _parsed(_REFINED.get(name, ""))


def _parsed(text: str) -> dict[str, Field]:
    entries = (entry.partition(":") for entry in text.split())
    return {key.rstrip("!"): Field(kind or "text", key.endswith("!")) for key, _, kind in entries}


def _kubernetes_shape(name: str) -> dict[str, Field]:
    # This import is slow, and a job without variables, volumes or other parts of a pod does without it.
    from lightkube.models import core_v1, meta_v1

    model = getattr(core_v1, name, None) or getattr(meta_v1, name)
    found = {}
    for field in msgspec.structs.fields(model):
        # Only the annotation's text, such as `Optional[List[resource.Quantity]]`, tells a quantity from other text.
        written = model.__annotations__[field.name]
        inner = re.findall(r"\w+", written)[-1]
        kind = _FROM_LIGHTKUBE.get(inner, inner)
        found[field.encode_name] = Field(f"[{kind}]" if "List[" in written else kind, field.required)
    return found
