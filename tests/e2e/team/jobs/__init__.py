"""Jobs with dependencies, sent by a member who has only a kubeconfig."""
