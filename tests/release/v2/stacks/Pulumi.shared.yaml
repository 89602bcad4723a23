# Sets the keys of an existing cluster and of an image of the user's own.
config:
  aws:region: us-west-2
  sparkeks:runtimes: ["4.1"]
  sparkeks:autoscaler: cluster-autoscaler
  sparkeks:image: {cpu: "registry.test/spark:etl-7", sparkVersion: 4.1.3}
  sparkeks:cluster:
    existing:
      name: shared-eks
      nodeSelector: {role: platform}
      tolerations: [{key: platform, operator: Equal, value: "yes", effect: NoSchedule}]
      securityGroups: [sg-0123456789abcdef0]
      clusterAutoscaler: true
      devicePlugin: true
      metricsServer: true
      prometheus: {namespace: observability, labels: {release: kube-prometheus-stack}}
  sparkeks:pools:
    memory: {ami: ami-0123456789abcdef0}
  sparkeks:teams:
    analytics:
      quota: {cpu: 128, memory: 1Ti}
      members: ["arn:aws:iam::111122223333:role/Analysts"]
