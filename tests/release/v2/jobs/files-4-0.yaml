apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: files-4-0
  annotations: {sparkeks/priority: high, sparkeks/timeout: 2h}
spec:
  sparkVersion: "4.0"
  mainApplicationFile: etl.py
  deps: {files: [rates.csv]}
  dynamicAllocation: {enabled: true, maxExecutors: 4}
