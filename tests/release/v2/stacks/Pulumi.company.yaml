# Sets the keys that this release added, apart from those of an existing cluster.
config:
  aws:region: us-west-2
  sparkeks:runtimes: ["4.1", "4.0", "3.5"]
  sparkeks:catalog: {glue: true}
  sparkeks:network: {zones: [us-west-2a, us-west-2b], policies: true}
  sparkeks:cluster:
    version: "1.36"
    systemNodes:
      instanceType: m6g.xlarge
      userData: "#!/bin/bash\necho system"
  sparkeks:storage:
    kmsKey: arn:aws:kms:us-west-2:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab
  sparkeks:image:
    jars: [com.mysql:mysql-connector-j:9.4.0]
    gpuPythonPackages: [torch]
  sparkeks:jobs: {engine: spark, keepFinishedDays: 7}
  sparkeks:alerts: {snsTopic: "arn:aws:sns:us-west-2:111122223333:spark-alerts"}
  sparkeks:pools:
    driver: {warm: 1, warmType: m7g.xlarge}
    gpu:
      reservations:
        - {id: cr-0123456789abcdef0, instanceType: g6.2xlarge, zone: us-west-2b, count: 2, type: default}
    gpu-shared: true
  sparkeks:teams:
    analytics:
      quota: {cpu: 128, memory: 1Ti, gpus: 4}
      guaranteed: {cpu: 16, gpus: 1}
      members: ["arn:aws:iam::111122223333:role/Analysts"]
      buckets:
        - name: eu-lake
          region: eu-west-1
          kmsKey: arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab
      databases: [{name: sales, access: write}]
      secrets: [analytics/*]
      assumeRoles: ["arn:aws:iam::444455556666:role/lake-reader"]
      policies: ["arn:aws:iam::111122223333:policy/kafka-reader"]
