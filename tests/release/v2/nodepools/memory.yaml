class: memory
families: [r7gd]
sizes: [xlarge, 4xlarge]
groupSizes: [4xlarge]
capacity: [spot, on-demand]
userData: |
  #!/bin/bash
  echo memory
