"""Jobs that were written for EMR and Databricks, on each runtime."""
