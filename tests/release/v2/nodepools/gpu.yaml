class: gpu
families: [g6]
sizes: [2xlarge]
groupSizes: [2xlarge]
limits: {gpus: 8}
