apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: comet-4-0
  annotations: {sparkeks/engine: comet}
spec:
  sparkVersion: "4.0"
  mainApplicationFile: etl.py
