"""A real Spark job, scraped by a real Prometheus, must fill the Spark dashboard."""

import json
import os
import sys
import time
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from sparkeks.model.kubernetes.dashboards import dashboards
from sparkeks.model.kubernetes.monitors import pod_monitors
from sparkeks.model.kubernetes.spark_metrics import SPARK_CONF
from tests.model.kubernetes.promtool import PROMETHEUS
from tests.model.kubernetes.support import dashboard_queries, free_port, running

JOB = """
import json, sys, time
from pyspark.sql import SparkSession
spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
for _ in range(100):
    spark.range(1000, numPartitions=2).repartition(2).count()
    time.sleep(2)
"""


def scrape_config(monitor, port):
    """What the Prometheus operator makes of the PodMonitor, with one driver pod in place of discovery."""
    pod = {"namespace": "spark-team-a", "__meta_kubernetes_pod_label_sparkoperator_k8s_io_app_name": "etl"}

    def rules(written):
        spelling = {"sourceLabels": "source_labels", "targetLabel": "target_label"}
        return [{spelling.get(key, key): value for key, value in rule.items()} for rule in written]

    jobs = [
        {
            "job_name": endpoint["path"],
            "metrics_path": endpoint["path"],
            "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": pod}],
            "relabel_configs": rules(endpoint["relabelings"]),
            "metric_relabel_configs": rules(endpoint.get("metricRelabelings", [])),
        }
        for endpoint in monitor["podMetricsEndpoints"]
    ]
    return {"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}


def answers(port, query):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': query})}") as response:
        return json.load(response)["data"]["result"]
    return []


def test_every_spark_panel_shows_a_running_job(stacks, spark_home, tmp_path):
    prometheus = PROMETHEUS.install(print) / "usr/bin/prometheus"
    ui, api = free_port(), free_port()
    (tmp_path / "prometheus.yaml").write_text(
        yaml.safe_dump(scrape_config(pod_monitors(stacks["dev"])["spark-jobs"], ui))
    )
    # The worker makes its folder in Spark's home.
    (tmp_path / "home").mkdir()
    for part in ("bin", "jars", "python"):
        (tmp_path / "home" / part).symlink_to(spark_home / part)
    conf = {
        **SPARK_CONF,
        "spark.master": "local-cluster[1,1,512]",
        "spark.executor.memory": "512m",
        "spark.executor.heartbeatInterval": "2s",
        "spark.ui.port": str(ui),
    }
    env = {"SPARK_HOME": str(tmp_path / "home"), "SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1"}
    board = dashboards(gpus=False, karpenter=False)[0]
    # The operator has no part in a local job.
    empty = [query for query, _ in dashboard_queries(board) if "spark_application_" not in query]
    with (
        running([sys.executable, "-c", JOB, json.dumps(conf)], cwd=tmp_path, env=os.environ | env),
        running(
            [
                prometheus,
                "--config.file=prometheus.yaml",
                "--storage.tsdb.path=data",
                f"--web.listen-address=127.0.0.1:{api}",
            ],
            cwd=tmp_path,
        ),
    ):
        deadline = time.monotonic() + 240
        while empty and time.monotonic() < deadline:
            time.sleep(5)
            empty = [query for query in empty if not answers(api, query)]
        assert empty == []
        (executors,) = answers(api, 'count by (spark_app) (metrics_executor_maxTasks{executor_id!="driver"})')
        assert (executors["metric"], executors["value"][1]) == ({"spark_app": "etl"}, "1")
        assert not answers(api, '{__name__=~".*LiveListenerBus.*"}')
