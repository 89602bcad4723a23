apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: sql-4-1
spec:
  mainApplicationFile: visits.sql
  arguments: [day=2026-12-01]
