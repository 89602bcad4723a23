# Merges a day's orders into an Iceberg table in the team's Glue database. The job needs no Spark setting for that.
# For the next day: sparkeks submit examples/iceberg-merge.yaml --replace -- 2
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: iceberg-merge
  namespace: spark-team-a
spec:
  type: Python
  mainApplicationFile: local:///opt/sparkeks/examples/iceberg_merge.py
  arguments: ["1"]
  driver:
    cores: 1
    memory: 1g
  executor:
    instances: 1
    cores: 2
    memory: 2g
