"""Our IAM policies before an independent evaluator, and the databases that a destroy keeps."""
