"""The example DAG under Airflow's own scheduler."""
