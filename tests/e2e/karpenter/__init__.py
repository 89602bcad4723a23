"""The real Karpenter buys the nodes that `check` lists."""
