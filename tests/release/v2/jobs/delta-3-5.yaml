apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: delta-3-5
spec:
  sparkVersion: "3.5"
  mainApplicationFile: local:///opt/sparkeks/examples/delta_merge.py
  arguments: ["${sparkeks.data}/stock"]
