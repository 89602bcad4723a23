class: driver
families: [m7g, m7i]
sizes: [xlarge]
groupSizes: [xlarge]
storage: ebs
