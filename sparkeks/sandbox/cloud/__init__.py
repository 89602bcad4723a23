"""The emulated AWS account: moto, with the parts of EKS and CodeBuild that it lacks, and a Glue of our own."""
