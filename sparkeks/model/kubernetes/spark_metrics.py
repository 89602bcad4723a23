"""The Spark settings that let Prometheus scrape a driver and, through the driver, its executors."""

DRIVER_PATH = "/metrics/prometheus"
EXECUTORS_PATH = "/metrics/executors/prometheus/"

SPARK_CONF = {
    "spark.ui.prometheus.enabled": "true",
    # The default is the application's id, which would give each run its own metric names.
    "spark.metrics.namespace": "spark",
    "spark.metrics.conf.driver.sink.prometheusServlet.class": "org.apache.spark.metrics.sink.PrometheusServlet",
    "spark.metrics.conf.driver.sink.prometheusServlet.path": DRIVER_PATH,
    "spark.metrics.appStatusSource.enabled": "true",
    # Python workers count against the pod's memory, and only this shows them.
    "spark.executor.processTreeMetrics.enabled": "true",
}
