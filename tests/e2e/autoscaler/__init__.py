"""The stack with Cluster Autoscaler runs the same job files as one with Karpenter."""
