apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: nightly-3-5
spec:
  schedule: "0 2 * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  template:
    sparkVersion: "3.5"
    mainApplicationFile: visits.sql
    arguments: ["day=${sparkeks.date}"]
