class: gpu
families: [g6]
sizes: [4xlarge]
timeSlices: 4
enabled: false
