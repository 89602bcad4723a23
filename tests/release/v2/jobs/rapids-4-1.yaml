apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: rapids-4-1
  annotations: {sparkeks/engine: rapids}
spec:
  mainApplicationFile: etl.py
  executor:
    instances: 1
    gpu: {name: nvidia.com/gpu, quantity: 1}
