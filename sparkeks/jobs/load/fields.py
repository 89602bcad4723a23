"""The fields of a SparkApplication.

Source: the custom resource definitions of kubeflow/spark-operator v2.5.2 and, for pod templates, the core/v1 types of
Kubernetes 1.35; read on 2026-12-25.

Each shape lists its fields as `name`, or `name:type` where the type is not text. `name!` is required. A type is `int`
(`int>=N` with a minimum), `bool`, `quantity`, `port` (a number or a name), `any` (a mapping that is not looked into),
choices as `a|b`, another shape, `[type]` for a list, or `{type}` for a mapping with free keys.
"""

_ROLE = """
    affinity:Affinity annotations:{text} configMaps:[NamePath] coreLimit coreRequest cores:int>=1 dnsConfig:Dns
    env:[Env] envFrom:[EnvFrom] envSecretKeyRefs:{NameKey} envVars:{text} gpu:Gpu hostAliases:[HostAlias]
    hostNetwork:bool image initContainers:[Container] javaOptions labels:{text} lifecycle:Lifecycle memory memoryLimit
    memoryOverhead nodeSelector:{text} podSecurityContext:PodSecurity ports:[SparkPort] priorityClassName schedulerName
    secrets:[Secret] securityContext:Security serviceAccount shareProcessNamespace:bool sidecars:[Container]
    template:PodTemplate terminationGracePeriodSeconds:int>=0 tolerations:[Toleration] volumeMounts:[Mount]
"""
_EXPOSED = "ingressAnnotations:{text} ingressTLS:[Tls] serviceAnnotations:{text} serviceLabels:{text} serviceType"
_RUN_AS = """
    appArmorProfile:Profile runAsGroup:int runAsNonRoot:bool runAsUser:int seLinuxOptions:SeLinux
    seccompProfile:Profile windowsOptions:any
"""

SHAPES = {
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
    "NameValue": "name! value!",
    "Named": "name",
    "Secret": "name! path! secretType!",
    "SparkPort": "containerPort!:int name! protocol!",
    "PodTemplate": "apiVersion kind metadata:Metadata spec:Pod",
    "Pod": """
        activeDeadlineSeconds:int affinity:Affinity automountServiceAccountToken:bool containers:[Container]
        dnsConfig:Dns dnsPolicy enableServiceLinks:bool ephemeralContainers:[any] hostAliases:[HostAlias] hostIPC:bool
        hostNetwork:bool hostPID:bool hostUsers:bool hostname imagePullSecrets:[Named] initContainers:[Container]
        nodeName nodeSelector:{text} os:Named overhead:{quantity} preemptionPolicy priority:int priorityClassName
        readinessGates:[any] resourceClaims:[any] resources:Resources restartPolicy runtimeClassName schedulerName
        schedulingGates:[Named] securityContext:PodSecurity serviceAccount serviceAccountName setHostnameAsFQDN:bool
        shareProcessNamespace:bool subdomain terminationGracePeriodSeconds:int>=0 tolerations:[Toleration]
        topologySpreadConstraints:[Spread] volumes:[Volume]
    """,
    "Container": """
        args:[text] command:[text] env:[Env] envFrom:[EnvFrom] image imagePullPolicy:Always|IfNotPresent|Never
        lifecycle:Lifecycle livenessProbe:Probe name! ports:[Port] readinessProbe:Probe resizePolicy:[Resize]
        resources:Resources restartPolicy securityContext:Security startupProbe:Probe stdin:bool stdinOnce:bool
        terminationMessagePath terminationMessagePolicy tty:bool volumeDevices:[Device] volumeMounts:[Mount] workingDir
    """,
    "Resources": "claims:[any] limits:{quantity} requests:{quantity}",
    "Resize": "resourceName! restartPolicy!",
    "Device": "devicePath! name!",
    "Port": "containerPort!:int hostIP hostPort:int name protocol",
    "Mount": "mountPath! mountPropagation name! readOnly:bool recursiveReadOnly subPath subPathExpr",
    "Env": "name! value valueFrom:ValueFrom",
    "ValueFrom": "configMapKeyRef:KeyRef fieldRef:FieldRef resourceFieldRef:ResourceRef secretKeyRef:KeyRef",
    "KeyRef": "key! name optional:bool",
    "FieldRef": "apiVersion fieldPath!",
    "ResourceRef": "containerName divisor:quantity resource!",
    "EnvFrom": "configMapRef:Ref prefix secretRef:Ref",
    "Ref": "name optional:bool",
    "Dns": "nameservers:[text] options:[DnsOption] searches:[text]",
    "DnsOption": "name value",
    "HostAlias": "hostnames:[text] ip!",
    "Lifecycle": "postStart:Handler preStop:Handler",
    "Handler": "exec:Exec httpGet:Http sleep:Sleep tcpSocket:Tcp",
    "Probe": """
        exec:Exec failureThreshold:int grpc:Grpc httpGet:Http initialDelaySeconds:int periodSeconds:int
        successThreshold:int tcpSocket:Tcp terminationGracePeriodSeconds:int timeoutSeconds:int
    """,
    "Exec": "command:[text]",
    "Http": "host httpHeaders:[NameValue] path port!:port scheme",
    "Tcp": "host port!:port",
    "Grpc": "port!:int service",
    "Sleep": "seconds!:int",
    "Security": _RUN_AS
    + "allowPrivilegeEscalation:bool capabilities:Capabilities privileged:bool procMount readOnlyRootFilesystem:bool",
    "PodSecurity": _RUN_AS
    + """
        fsGroup:int fsGroupChangePolicy seLinuxChangePolicy supplementalGroups:[int] supplementalGroupsPolicy
        sysctls:[NameValue]
    """,
    "Capabilities": "add:[text] drop:[text]",
    "Profile": "localhostProfile type!",
    "SeLinux": "level role type user",
    "Toleration": """
        effect:NoSchedule|PreferNoSchedule|NoExecute| key operator:Equal|Exists| tolerationSeconds:int value
    """,
    "Affinity": "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity",
    "NodeAffinity": """
        preferredDuringSchedulingIgnoredDuringExecution:[NodePreference]
        requiredDuringSchedulingIgnoredDuringExecution:NodeTerms
    """,
    "NodePreference": "preference!:NodeTerm weight!:int>=1",
    "NodeTerms": "nodeSelectorTerms!:[NodeTerm]",
    "NodeTerm": "matchExpressions:[Expression] matchFields:[Expression]",
    "Expression": "key! operator!:In|NotIn|Exists|DoesNotExist|Gt|Lt values:[text]",
    "PodAffinity": """
        preferredDuringSchedulingIgnoredDuringExecution:[PodPreference]
        requiredDuringSchedulingIgnoredDuringExecution:[PodTerm]
    """,
    "PodPreference": "podAffinityTerm!:PodTerm weight!:int>=1",
    "PodTerm": """
        labelSelector:Selector matchLabelKeys:[text] mismatchLabelKeys:[text] namespaceSelector:Selector
        namespaces:[text] topologyKey!
    """,
    "Selector": "matchExpressions:[Expression] matchLabels:{text}",
    "Spread": """
        labelSelector:Selector matchLabelKeys:[text] maxSkew!:int>=1 minDomains:int nodeAffinityPolicy nodeTaintsPolicy
        topologyKey! whenUnsatisfiable!:DoNotSchedule|ScheduleAnyway
    """,
    "Volume": """
        name! configMap:ConfigMapVolume csi:Csi emptyDir:EmptyDir ephemeral:Ephemeral hostPath:HostPath nfs:Nfs
        persistentVolumeClaim:Claim secret:SecretVolume awsElasticBlockStore:any azureDisk:any azureFile:any cephfs:any
        cinder:any downwardAPI:any fc:any flexVolume:any flocker:any gcePersistentDisk:any gitRepo:any glusterfs:any
        image:any iscsi:any photonPersistentDisk:any portworxVolume:any projected:any quobyte:any rbd:any scaleIO:any
        storageos:any vsphereVolume:any
    """,
    "ConfigMapVolume": "defaultMode:int items:[Item] name optional:bool",
    "SecretVolume": "defaultMode:int items:[Item] optional:bool secretName",
    "Item": "key! mode:int path!",
    "Csi": "driver! fsType nodePublishSecretRef:Named readOnly:bool volumeAttributes:{text}",
    "EmptyDir": "medium sizeLimit:quantity",
    "HostPath": "path! type",
    "Nfs": "path! readOnly:bool server!",
    "Claim": "claimName! readOnly:bool",
    "Ephemeral": "volumeClaimTemplate:ClaimTemplate",
    "ClaimTemplate": "metadata:Metadata spec!:ClaimSpec",
    "ClaimSpec": """
        accessModes:[text] dataSource:any dataSourceRef:any resources:Resources selector:Selector storageClassName
        volumeAttributesClassName volumeMode volumeName
    """,
}
