apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: comet-4-0
  annotations:
    sparkeks/engine: comet
  namespace: analytics
spec:
  sparkVersion: 4.0.4
  mainApplicationFile: s3a://acme-spark/teams/analytics/code/db7010ea3961ca0e0e74/etl.py
  sparkConf:
    spark.plugins: org.apache.spark.CometPlugin
    spark.decommission.enabled: 'true'
    spark.storage.decommission.enabled: 'true'
    spark.storage.decommission.rddBlocks.enabled: 'true'
    spark.storage.decommission.shuffleBlocks.enabled: 'true'
    spark.kubernetes.executor.missingPodDetectDelta: 120s
    spark.ui.prometheus.enabled: 'true'
    spark.metrics.namespace: spark
    spark.metrics.conf.driver.sink.prometheusServlet.class: org.apache.spark.metrics.sink.PrometheusServlet
    spark.metrics.conf.driver.sink.prometheusServlet.path: /metrics/prometheus
    spark.metrics.appStatusSource.enabled: 'true'
    spark.executor.processTreeMetrics.enabled: 'true'
    spark.shuffle.sort.bypassMergeThreshold: '32'
    spark.executor.defaultJavaOptions: -XX:+UseParallelGC
    spark.shuffle.manager: org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager
    spark.memory.offHeap.enabled: 'true'
    spark.comet.exec.strictFloatingPoint: 'true'
    spark.comet.convert.parquet.enabled: 'true'
    spark.comet.exec.sortMergeJoinWithJoinFilter.enabled: 'false'
    spark.comet.maxTempDirectorySize: 100t
    spark.sql.extendedExplainProviders: org.apache.comet.ExtendedExplainInfo
    spark.comet.explain.format: fallback
    spark.hadoop.fs.s3a.comet.credential.provider.class: org.apache.comet.cloud.s3.HadoopS3ACredentialProviderAdapter
    spark.sql.extensions: org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.sparkeks: sparkeks.iceberg.Catalog
    spark.sql.catalog.sparkeks.type: glue
    spark.sql.catalog.sparkeks.default-namespace: sparkeks_company_analytics
    spark.sql.catalog.sparkeks.warehouse: s3://acme-spark/teams/analytics/data/tables
    spark.sql.catalog.sparkeks.client.region: us-west-2
    spark.sql.catalog.sparkeks.http-client.type: apache
    spark.sql.catalog.sparkeks.s3.cross-region-access-enabled: 'true'
    spark.sql.defaultCatalog: sparkeks
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    spark.delta.logStore.s3.impl: sparkeks.delta.S3LogStore
    spark.delta.logStore.s3a.impl: sparkeks.delta.S3LogStore
    spark.hadoop.fs.s3.impl: org.apache.hadoop.fs.s3a.S3AFileSystem
    spark.hadoop.mapreduce.outputcommitter.factory.scheme.s3: org.apache.hadoop.fs.s3a.commit.S3ACommitterFactory
    spark.hadoop.fs.AbstractFileSystem.s3.impl: org.apache.hadoop.fs.s3a.S3A
    spark.hadoop.fs.s3a.committer.abort.pending.uploads: 'false'
    spark.hadoop.fs.s3a.bucket.acme-spark.endpoint.region: us-west-2
    spark.hadoop.fs.s3a.bucket.eu-lake.endpoint.region: eu-west-1
    spark.eventLog.enabled: 'true'
    spark.eventLog.rolling.enabled: 'true'
    spark.eventLog.dir: s3a://acme-spark/teams/analytics/event-logs
    spark.plugins.defaultList: sparkeks.spark.Plugin
    spark.sql.warehouse.dir: s3a://acme-spark/teams/analytics/data/warehouse/${spark.app.id}
    spark.hadoop.fs.s3a.aws.credentials.provider: software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider
    spark.sql.sources.commitProtocolClass: sparkeks.spark.CommitProtocol
    spark.kubernetes.driverEnv.SPARK_DIST_CLASSPATH: /opt/spark/jars/connectors/mysql-connector-j/*:/opt/spark/jars/connectors/iceberg/*:/opt/spark/jars/connectors/delta/*:/opt/spark/jars/connectors/avro/*:/opt/spark/jars/connectors/kafka/*:/opt/spark/jars/connectors/msk/*:/opt/spark/jars/connectors/postgresql/*:/opt/spark/jars/connectors/comet/*
    spark.executorEnv.SPARK_DIST_CLASSPATH: /opt/spark/jars/connectors/mysql-connector-j/*:/opt/spark/jars/connectors/iceberg/*:/opt/spark/jars/connectors/delta/*:/opt/spark/jars/connectors/avro/*:/opt/spark/jars/connectors/kafka/*:/opt/spark/jars/connectors/msk/*:/opt/spark/jars/connectors/postgresql/*:/opt/spark/jars/connectors/comet/*
    spark.memory.offHeap.size: 5485m
  driver:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      sparkeks/zones: us-west-2a,us-west-2b
      yunikorn.apache.org/task-group-name: spark-driver
      yunikorn.apache.org/task-groups: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"1000m","memory":"2867Mi"},"name":"spark-driver","nodeSelector":{"sparkeks/class":"driver"}},{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":2,"minResource":{"cpu":"1860m","memory":"14261Mi"},"name":"spark-executor","nodeSelector":{"sparkeks/class":"memory"}}]'
    cores: 1
    memory: 2g
    nodeSelector:
      sparkeks/class: driver
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-driver
        enableServiceLinks: false
        schedulingGates:
        - name: sparkeks/admission
  executor:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      yunikorn.apache.org/task-group-name: spark-executor
    terminationGracePeriodSeconds: 120
    instances: 2
    nodeSelector:
      sparkeks/class: memory
    cores: 2
    coreRequest: 1860m
    memory: 5485m
    memoryOverhead: 3291m
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              spark-role: driver
          matchLabelKeys:
          - spark-app-selector
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-executor
        enableServiceLinks: false
  type: Python
  mode: cluster
  image: 000000000000.dkr.ecr.us-west-2.amazonaws.com/sparkeks-company/spark:4.0.4-cpu-129e8662e06c19c5
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: delta-3-5
  namespace: analytics
spec:
  sparkVersion: 3.5.7
  mainApplicationFile: local:///opt/sparkeks/examples/delta_merge.py
  arguments:
  - s3a://acme-spark/teams/analytics/data/stock
  sparkConf:
    spark.decommission.enabled: 'true'
    spark.storage.decommission.enabled: 'true'
    spark.storage.decommission.rddBlocks.enabled: 'true'
    spark.storage.decommission.shuffleBlocks.enabled: 'true'
    spark.kubernetes.executor.missingPodDetectDelta: 120s
    spark.ui.prometheus.enabled: 'true'
    spark.metrics.namespace: spark
    spark.metrics.conf.driver.sink.prometheusServlet.class: org.apache.spark.metrics.sink.PrometheusServlet
    spark.metrics.conf.driver.sink.prometheusServlet.path: /metrics/prometheus
    spark.metrics.appStatusSource.enabled: 'true'
    spark.executor.processTreeMetrics.enabled: 'true'
    spark.shuffle.sort.bypassMergeThreshold: '32'
    spark.executor.defaultJavaOptions: -XX:+UseParallelGC
    spark.sql.extensions: org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.sparkeks: sparkeks.iceberg.Catalog
    spark.sql.catalog.sparkeks.type: glue
    spark.sql.catalog.sparkeks.default-namespace: sparkeks_company_analytics
    spark.sql.catalog.sparkeks.warehouse: s3://acme-spark/teams/analytics/data/tables
    spark.sql.catalog.sparkeks.client.region: us-west-2
    spark.sql.catalog.sparkeks.http-client.type: apache
    spark.sql.catalog.sparkeks.s3.cross-region-access-enabled: 'true'
    spark.sql.defaultCatalog: sparkeks
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    spark.delta.logStore.s3.impl: sparkeks.delta.S3LogStore
    spark.delta.logStore.s3a.impl: sparkeks.delta.S3LogStore
    spark.hadoop.fs.s3.impl: org.apache.hadoop.fs.s3a.S3AFileSystem
    spark.hadoop.mapreduce.outputcommitter.factory.scheme.s3: org.apache.hadoop.fs.s3a.commit.S3ACommitterFactory
    spark.hadoop.fs.AbstractFileSystem.s3.impl: org.apache.hadoop.fs.s3a.S3A
    spark.hadoop.fs.s3a.committer.abort.pending.uploads: 'false'
    spark.hadoop.fs.s3a.bucket.acme-spark.endpoint.region: us-west-2
    spark.hadoop.fs.s3a.directory.marker.retention: keep
    spark.hadoop.fs.s3a.bucket.eu-lake.endpoint.region: eu-west-1
    spark.eventLog.enabled: 'true'
    spark.eventLog.rolling.enabled: 'true'
    spark.eventLog.dir: s3a://acme-spark/teams/analytics/event-logs
    spark.plugins.defaultList: sparkeks.spark.Plugin
    spark.sql.warehouse.dir: s3a://acme-spark/teams/analytics/data/warehouse/${spark.app.id}
    spark.hadoop.fs.s3a.aws.credentials.provider: com.amazonaws.auth.EC2ContainerCredentialsProviderWrapper
    spark.sql.sources.commitProtocolClass: sparkeks.spark.CommitProtocol
  driver:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      sparkeks/zones: us-west-2a,us-west-2b
      yunikorn.apache.org/task-group-name: spark-driver
      yunikorn.apache.org/task-groups: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"1000m","memory":"2867Mi"},"name":"spark-driver","nodeSelector":{"sparkeks/class":"driver"}},{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":2,"minResource":{"cpu":"1860m","memory":"14261Mi"},"name":"spark-executor","nodeSelector":{"sparkeks/class":"memory"}}]'
    cores: 1
    memory: 2g
    nodeSelector:
      sparkeks/class: driver
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-driver
        enableServiceLinks: false
        schedulingGates:
        - name: sparkeks/admission
  executor:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      yunikorn.apache.org/task-group-name: spark-executor
    terminationGracePeriodSeconds: 120
    instances: 2
    nodeSelector:
      sparkeks/class: memory
    cores: 2
    coreRequest: 1860m
    memory: 10187m
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              spark-role: driver
          matchLabelKeys:
          - spark-app-selector
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-executor
        enableServiceLinks: false
  type: Python
  mode: cluster
  image: 000000000000.dkr.ecr.us-west-2.amazonaws.com/sparkeks-company/spark:3.5.7-cpu-32a6365cc741076a
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: files-4-0
  annotations:
    sparkeks/priority: high
    sparkeks/timeout: 2h
  namespace: analytics
spec:
  sparkVersion: 4.0.4
  mainApplicationFile: s3a://acme-spark/teams/analytics/code/cdf0ecdc2c548d9d56fa/sparkeks_launcher.py
  deps: {}
  dynamicAllocation:
    enabled: true
    maxExecutors: 4
  sparkConf:
    spark.decommission.enabled: 'true'
    spark.storage.decommission.enabled: 'true'
    spark.storage.decommission.rddBlocks.enabled: 'true'
    spark.storage.decommission.shuffleBlocks.enabled: 'true'
    spark.kubernetes.executor.missingPodDetectDelta: 120s
    spark.ui.prometheus.enabled: 'true'
    spark.metrics.namespace: spark
    spark.metrics.conf.driver.sink.prometheusServlet.class: org.apache.spark.metrics.sink.PrometheusServlet
    spark.metrics.conf.driver.sink.prometheusServlet.path: /metrics/prometheus
    spark.metrics.appStatusSource.enabled: 'true'
    spark.executor.processTreeMetrics.enabled: 'true'
    spark.shuffle.sort.bypassMergeThreshold: '32'
    spark.executor.defaultJavaOptions: -XX:+UseParallelGC
    spark.sql.extensions: org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.sparkeks: sparkeks.iceberg.Catalog
    spark.sql.catalog.sparkeks.type: glue
    spark.sql.catalog.sparkeks.default-namespace: sparkeks_company_analytics
    spark.sql.catalog.sparkeks.warehouse: s3://acme-spark/teams/analytics/data/tables
    spark.sql.catalog.sparkeks.client.region: us-west-2
    spark.sql.catalog.sparkeks.http-client.type: apache
    spark.sql.catalog.sparkeks.s3.cross-region-access-enabled: 'true'
    spark.sql.defaultCatalog: sparkeks
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    spark.delta.logStore.s3.impl: sparkeks.delta.S3LogStore
    spark.delta.logStore.s3a.impl: sparkeks.delta.S3LogStore
    spark.hadoop.fs.s3.impl: org.apache.hadoop.fs.s3a.S3AFileSystem
    spark.hadoop.mapreduce.outputcommitter.factory.scheme.s3: org.apache.hadoop.fs.s3a.commit.S3ACommitterFactory
    spark.hadoop.fs.AbstractFileSystem.s3.impl: org.apache.hadoop.fs.s3a.S3A
    spark.hadoop.fs.s3a.committer.abort.pending.uploads: 'false'
    spark.hadoop.fs.s3a.bucket.acme-spark.endpoint.region: us-west-2
    spark.hadoop.fs.s3a.bucket.eu-lake.endpoint.region: eu-west-1
    spark.eventLog.enabled: 'true'
    spark.eventLog.rolling.enabled: 'true'
    spark.eventLog.dir: s3a://acme-spark/teams/analytics/event-logs
    spark.plugins.defaultList: sparkeks.spark.Plugin
    spark.sql.warehouse.dir: s3a://acme-spark/teams/analytics/data/warehouse/${spark.app.id}
    spark.hadoop.fs.s3a.aws.credentials.provider: software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider
    spark.sql.sources.commitProtocolClass: sparkeks.spark.CommitProtocol
    spark.kubernetes.allocation.maxPendingPods: '35'
    spark.sparkeks.files: s3a://acme-spark/teams/analytics/code/806ae81f8376f18c3501/rates.csv
    spark.sparkeks.main: s3a://acme-spark/teams/analytics/code/db7010ea3961ca0e0e74/etl.py
  driver:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      sparkeks/zones: us-west-2a,us-west-2b
      yunikorn.apache.org/task-group-name: spark-driver
      yunikorn.apache.org/task-groups: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"1000m","memory":"2867Mi"},"name":"spark-driver","nodeSelector":{"sparkeks/class":"driver"}}]'
      sparkeks/priority: high
      sparkeks/timeout: 2h
      sparkeks/reserve: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"3720m","memory":"28523Mi"},"name":"spark-executor","nodeSelector":{"sparkeks/class":"memory"}}]'
    cores: 1
    memory: 2g
    nodeSelector:
      sparkeks/class: driver
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-driver
        enableServiceLinks: false
        schedulingGates:
        - name: sparkeks/admission
  executor:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
    terminationGracePeriodSeconds: 120
    nodeSelector:
      sparkeks/class: memory
    cores: 4
    coreRequest: 3720m
    memory: 20374m
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              spark-role: driver
          matchLabelKeys:
          - spark-app-selector
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-executor
        enableServiceLinks: false
        schedulingGates:
        - name: sparkeks/admission
  type: Python
  mode: cluster
  image: 000000000000.dkr.ecr.us-west-2.amazonaws.com/sparkeks-company/spark:4.0.4-cpu-129e8662e06c19c5
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: nightly-3-5
  namespace: analytics
spec:
  schedule: 0 2 * * *
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  template:
    sparkVersion: 3.5.7
    mainApplicationFile: s3a://acme-spark/teams/analytics/code/cdf0ecdc2c548d9d56fa/sparkeks_launcher.py
    arguments:
    - day=$(SPARKEKS_RUN_DATE)
    type: Python
    deps: {}
    sparkConf:
      spark.sparkeks.sql: visits.sql
      spark.decommission.enabled: 'true'
      spark.storage.decommission.enabled: 'true'
      spark.storage.decommission.rddBlocks.enabled: 'true'
      spark.storage.decommission.shuffleBlocks.enabled: 'true'
      spark.kubernetes.executor.missingPodDetectDelta: 120s
      spark.ui.prometheus.enabled: 'true'
      spark.metrics.namespace: spark
      spark.metrics.conf.driver.sink.prometheusServlet.class: org.apache.spark.metrics.sink.PrometheusServlet
      spark.metrics.conf.driver.sink.prometheusServlet.path: /metrics/prometheus
      spark.metrics.appStatusSource.enabled: 'true'
      spark.executor.processTreeMetrics.enabled: 'true'
      spark.shuffle.sort.bypassMergeThreshold: '32'
      spark.executor.defaultJavaOptions: -XX:+UseParallelGC
      spark.sql.extensions: org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
      spark.sql.catalog.sparkeks: sparkeks.iceberg.Catalog
      spark.sql.catalog.sparkeks.type: glue
      spark.sql.catalog.sparkeks.default-namespace: sparkeks_company_analytics
      spark.sql.catalog.sparkeks.warehouse: s3://acme-spark/teams/analytics/data/tables
      spark.sql.catalog.sparkeks.client.region: us-west-2
      spark.sql.catalog.sparkeks.http-client.type: apache
      spark.sql.catalog.sparkeks.s3.cross-region-access-enabled: 'true'
      spark.sql.defaultCatalog: sparkeks
      spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
      spark.delta.logStore.s3.impl: sparkeks.delta.S3LogStore
      spark.delta.logStore.s3a.impl: sparkeks.delta.S3LogStore
      spark.hadoop.fs.s3.impl: org.apache.hadoop.fs.s3a.S3AFileSystem
      spark.hadoop.mapreduce.outputcommitter.factory.scheme.s3: org.apache.hadoop.fs.s3a.commit.S3ACommitterFactory
      spark.hadoop.fs.AbstractFileSystem.s3.impl: org.apache.hadoop.fs.s3a.S3A
      spark.hadoop.fs.s3a.committer.abort.pending.uploads: 'false'
      spark.hadoop.fs.s3a.bucket.acme-spark.endpoint.region: us-west-2
      spark.hadoop.fs.s3a.directory.marker.retention: keep
      spark.hadoop.fs.s3a.bucket.eu-lake.endpoint.region: eu-west-1
      spark.eventLog.enabled: 'true'
      spark.eventLog.rolling.enabled: 'true'
      spark.eventLog.dir: s3a://acme-spark/teams/analytics/event-logs
      spark.plugins.defaultList: sparkeks.spark.Plugin
      spark.sql.warehouse.dir: s3a://acme-spark/teams/analytics/data/warehouse/${spark.app.id}
      spark.hadoop.fs.s3a.aws.credentials.provider: com.amazonaws.auth.EC2ContainerCredentialsProviderWrapper
      spark.sql.sources.commitProtocolClass: sparkeks.spark.CommitProtocol
      spark.sparkeks.files: s3a://acme-spark/teams/analytics/code/b275b870605e096536a1/visits.sql
      spark.sparkeks.main: s3a://acme-spark/teams/analytics/code/8057fff254a71af220e3/sql.py
    driver:
      env:
      - name: SPARKEKS_RUN_DATE
        valueFrom:
          fieldRef:
            fieldPath: metadata.annotations['sparkeks/run-date']
      annotations:
        sparkeks/time-zone: Europe/Paris
        karpenter.sh/do-not-disrupt: 'true'
        sparkeks/zones: us-west-2a,us-west-2b
        yunikorn.apache.org/task-group-name: spark-driver
        yunikorn.apache.org/task-groups: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"1000m","memory":"2867Mi"},"name":"spark-driver","nodeSelector":{"sparkeks/class":"driver"}},{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":2,"minResource":{"cpu":"1860m","memory":"14261Mi"},"name":"spark-executor","nodeSelector":{"sparkeks/class":"memory"}}]'
      serviceAccount: spark
      cores: 1
      memory: 2g
      nodeSelector:
        sparkeks/class: driver
      schedulerName: yunikorn
      labels:
        queue: root.analytics
      template:
        spec:
          containers:
          - name: spark-kubernetes-driver
          enableServiceLinks: false
          schedulingGates:
          - name: sparkeks/admission
    executor:
      serviceAccount: spark
      annotations:
        karpenter.sh/do-not-disrupt: 'true'
        yunikorn.apache.org/task-group-name: spark-executor
      terminationGracePeriodSeconds: 120
      instances: 2
      nodeSelector:
        sparkeks/class: memory
      cores: 2
      coreRequest: 1860m
      memory: 10187m
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: topology.kubernetes.io/zone
            labelSelector:
              matchLabels:
                spark-role: driver
            matchLabelKeys:
            - spark-app-selector
      schedulerName: yunikorn
      labels:
        queue: root.analytics
      template:
        spec:
          containers:
          - name: spark-kubernetes-executor
          enableServiceLinks: false
    mode: cluster
    image: 000000000000.dkr.ecr.us-west-2.amazonaws.com/sparkeks-company/spark:3.5.7-cpu-32a6365cc741076a
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: rapids-4-1
  annotations:
    sparkeks/engine: rapids
  namespace: analytics
spec:
  mainApplicationFile: s3a://acme-spark/teams/analytics/code/db7010ea3961ca0e0e74/etl.py
  executor:
    instances: 1
    gpu:
      name: nvidia.com/gpu
      quantity: 1
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      yunikorn.apache.org/task-group-name: spark-executor
    terminationGracePeriodSeconds: 120
    nodeSelector:
      sparkeks/class: gpu
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
    cores: 8
    coreRequest: 7640m
    memory: 17266m
    memoryOverhead: 11002m
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              spark-role: driver
          matchLabelKeys:
          - spark-app-selector
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-executor
        enableServiceLinks: false
  sparkConf:
    spark.plugins: com.nvidia.spark.SQLPlugin
    spark.decommission.enabled: 'true'
    spark.storage.decommission.enabled: 'true'
    spark.storage.decommission.rddBlocks.enabled: 'true'
    spark.storage.decommission.shuffleBlocks.enabled: 'true'
    spark.kubernetes.executor.missingPodDetectDelta: 120s
    spark.ui.prometheus.enabled: 'true'
    spark.metrics.namespace: spark
    spark.metrics.conf.driver.sink.prometheusServlet.class: org.apache.spark.metrics.sink.PrometheusServlet
    spark.metrics.conf.driver.sink.prometheusServlet.path: /metrics/prometheus
    spark.metrics.appStatusSource.enabled: 'true'
    spark.executor.processTreeMetrics.enabled: 'true'
    spark.sql.extensions: org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.sparkeks: sparkeks.iceberg.Catalog
    spark.sql.catalog.sparkeks.type: glue
    spark.sql.catalog.sparkeks.default-namespace: sparkeks_company_analytics
    spark.sql.catalog.sparkeks.warehouse: s3://acme-spark/teams/analytics/data/tables
    spark.sql.catalog.sparkeks.client.region: us-west-2
    spark.sql.catalog.sparkeks.http-client.type: apache
    spark.sql.catalog.sparkeks.s3.cross-region-access-enabled: 'true'
    spark.sql.defaultCatalog: sparkeks
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    spark.delta.logStore.s3.impl: sparkeks.delta.S3LogStore
    spark.delta.logStore.s3a.impl: sparkeks.delta.S3LogStore
    spark.hadoop.fs.s3.impl: org.apache.hadoop.fs.s3a.S3AFileSystem
    spark.hadoop.mapreduce.outputcommitter.factory.scheme.s3: org.apache.hadoop.fs.s3a.commit.S3ACommitterFactory
    spark.hadoop.fs.AbstractFileSystem.s3.impl: org.apache.hadoop.fs.s3a.S3A
    spark.hadoop.fs.s3a.committer.abort.pending.uploads: 'false'
    spark.hadoop.fs.s3a.bucket.acme-spark.endpoint.region: us-west-2
    spark.hadoop.fs.s3a.bucket.eu-lake.endpoint.region: eu-west-1
    spark.eventLog.enabled: 'true'
    spark.eventLog.rolling.enabled: 'true'
    spark.eventLog.dir: s3a://acme-spark/teams/analytics/event-logs
    spark.plugins.defaultList: sparkeks.spark.Plugin
    spark.sql.warehouse.dir: s3a://acme-spark/teams/analytics/data/warehouse/${spark.app.id}
    spark.hadoop.fs.s3a.aws.credentials.provider: software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider
    spark.sql.sources.commitProtocolClass: sparkeks.spark.CommitProtocol
    spark.executor.resource.gpu.amount: '1'
    spark.executor.resource.gpu.vendor: nvidia.com
    spark.executor.resource.gpu.discoveryScript: /opt/sparkeks/discover-gpu.sh
    spark.task.resource.gpu.amount: '0.125'
    spark.rapids.memory.pinnedPool.size: 2048m
    spark.rapids.memory.host.spillStorageSize: 2048m
  driver:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      sparkeks/zones: us-west-2b,us-west-2a
      yunikorn.apache.org/task-group-name: spark-driver
      yunikorn.apache.org/task-groups: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"1000m","memory":"2867Mi"},"name":"spark-driver","nodeSelector":{"kubernetes.io/arch":"amd64","sparkeks/class":"driver"}},{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"7640m","memory":"28268Mi","nvidia.com/gpu":"1"},"name":"spark-executor","nodeSelector":{"sparkeks/class":"gpu"},"tolerations":[{"effect":"NoSchedule","key":"nvidia.com/gpu","operator":"Exists"}]}]'
    cores: 1
    memory: 2g
    nodeSelector:
      sparkeks/class: driver
      kubernetes.io/arch: amd64
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-driver
        enableServiceLinks: false
        schedulingGates:
        - name: sparkeks/admission
  type: Python
  mode: cluster
  image: 000000000000.dkr.ecr.us-west-2.amazonaws.com/sparkeks-company/spark:4.1.3-gpu-fbd6a4c2191986ad
  sparkVersion: 4.1.3
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: sql-4-1
  namespace: analytics
spec:
  mainApplicationFile: s3a://acme-spark/teams/analytics/code/cdf0ecdc2c548d9d56fa/sparkeks_launcher.py
  arguments:
  - day=2026-12-01
  type: Python
  deps: {}
  sparkConf:
    spark.sparkeks.sql: visits.sql
    spark.decommission.enabled: 'true'
    spark.storage.decommission.enabled: 'true'
    spark.storage.decommission.rddBlocks.enabled: 'true'
    spark.storage.decommission.shuffleBlocks.enabled: 'true'
    spark.kubernetes.executor.missingPodDetectDelta: 120s
    spark.ui.prometheus.enabled: 'true'
    spark.metrics.namespace: spark
    spark.metrics.conf.driver.sink.prometheusServlet.class: org.apache.spark.metrics.sink.PrometheusServlet
    spark.metrics.conf.driver.sink.prometheusServlet.path: /metrics/prometheus
    spark.metrics.appStatusSource.enabled: 'true'
    spark.executor.processTreeMetrics.enabled: 'true'
    spark.shuffle.sort.bypassMergeThreshold: '32'
    spark.executor.defaultJavaOptions: -XX:+UseParallelGC
    spark.sql.extensions: org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.sparkeks: sparkeks.iceberg.Catalog
    spark.sql.catalog.sparkeks.type: glue
    spark.sql.catalog.sparkeks.default-namespace: sparkeks_company_analytics
    spark.sql.catalog.sparkeks.warehouse: s3://acme-spark/teams/analytics/data/tables
    spark.sql.catalog.sparkeks.client.region: us-west-2
    spark.sql.catalog.sparkeks.http-client.type: apache
    spark.sql.catalog.sparkeks.s3.cross-region-access-enabled: 'true'
    spark.sql.defaultCatalog: sparkeks
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    spark.delta.logStore.s3.impl: sparkeks.delta.S3LogStore
    spark.delta.logStore.s3a.impl: sparkeks.delta.S3LogStore
    spark.hadoop.fs.s3.impl: org.apache.hadoop.fs.s3a.S3AFileSystem
    spark.hadoop.mapreduce.outputcommitter.factory.scheme.s3: org.apache.hadoop.fs.s3a.commit.S3ACommitterFactory
    spark.hadoop.fs.AbstractFileSystem.s3.impl: org.apache.hadoop.fs.s3a.S3A
    spark.hadoop.fs.s3a.committer.abort.pending.uploads: 'false'
    spark.hadoop.fs.s3a.bucket.acme-spark.endpoint.region: us-west-2
    spark.hadoop.fs.s3a.bucket.eu-lake.endpoint.region: eu-west-1
    spark.eventLog.enabled: 'true'
    spark.eventLog.rolling.enabled: 'true'
    spark.eventLog.dir: s3a://acme-spark/teams/analytics/event-logs
    spark.plugins.defaultList: sparkeks.spark.Plugin
    spark.sql.warehouse.dir: s3a://acme-spark/teams/analytics/data/warehouse/${spark.app.id}
    spark.hadoop.fs.s3a.aws.credentials.provider: software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider
    spark.sql.sources.commitProtocolClass: sparkeks.spark.CommitProtocol
    spark.sparkeks.files: s3a://acme-spark/teams/analytics/code/b275b870605e096536a1/visits.sql
    spark.sparkeks.main: s3a://acme-spark/teams/analytics/code/8057fff254a71af220e3/sql.py
  driver:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      sparkeks/zones: us-west-2a,us-west-2b
      yunikorn.apache.org/task-group-name: spark-driver
      yunikorn.apache.org/task-groups: '[{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":1,"minResource":{"cpu":"1000m","memory":"2867Mi"},"name":"spark-driver","nodeSelector":{"sparkeks/class":"driver"}},{"annotations":{"karpenter.sh/do-not-disrupt":"true"},"minMember":2,"minResource":{"cpu":"1860m","memory":"14261Mi"},"name":"spark-executor","nodeSelector":{"sparkeks/class":"memory"}}]'
    cores: 1
    memory: 2g
    nodeSelector:
      sparkeks/class: driver
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-driver
        enableServiceLinks: false
        schedulingGates:
        - name: sparkeks/admission
  executor:
    serviceAccount: spark
    annotations:
      karpenter.sh/do-not-disrupt: 'true'
      yunikorn.apache.org/task-group-name: spark-executor
    terminationGracePeriodSeconds: 120
    instances: 2
    nodeSelector:
      sparkeks/class: memory
    cores: 2
    coreRequest: 1860m
    memory: 10187m
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              spark-role: driver
          matchLabelKeys:
          - spark-app-selector
    schedulerName: yunikorn
    labels:
      queue: root.analytics
    template:
      spec:
        containers:
        - name: spark-kubernetes-executor
        enableServiceLinks: false
  mode: cluster
  image: 000000000000.dkr.ecr.us-west-2.amazonaws.com/sparkeks-company/spark:4.1.3-cpu-b877220db31d3e69
  sparkVersion: 4.1.3
