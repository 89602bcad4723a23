"""Whether RAPIDS would run all of a query on the GPU: with the job's settings, and with one of them turned on."""

import re
from pathlib import Path

from cases import report
from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.adaptive.enabled", "false").enableHiveSupport().getOrCreate()
spark.sparkContext.setLogLevel("ERROR")
values = spark.range(2).selectExpr("id", "int(id) i", "double(id) x", "string(id) s", "cast(id AS decimal(9, 2)) d")
for kind in ("parquet", "csv", "json", "orc"):
    values.write.format(kind).save(str(Path.cwd() / kind))
    spark.read.schema(values.schema).format(kind).load(str(Path.cwd() / kind)).createTempView(f"in_{kind}")
for kind in ("decimal", "double", "float"):
    spark.sql(f"CREATE TABLE hive_{kind} (n {kind}) STORED AS TEXTFILE LOCATION '{Path.cwd() / kind}'")

SWITCHES = {
    "incompatibleOps": "round(x, 2)",
    "variableFloatAgg": "sum(x)",
    "castDecimalToFloat": "double(d)",
    "castFloatToDecimal": "cast(x AS decimal(9, 2))",
    "castFloatToIntegralTypes": "int(x)",
    "castFloatToString": "string(x)",
    "castStringToFloat": "double(s)",
    "formatNumberFloat": "format_number(x, 2)",
    "regexp": "regexp_extract(s, '([0-9]+)a', 1)",
    "window.range.int": "max(id) OVER (PARTITION BY s ORDER BY i RANGE 1 PRECEDING)",
    "window.range.long": "max(i) OVER (PARTITION BY s ORDER BY id RANGE 1 PRECEDING)",
}
SCANS = {
    "format.csv.read": "in_csv",
    "format.json.read": "in_json",
    "format.orc": "in_orc",
    **{f"format.hive.text.read.{kind}": f"hive_{kind}" for kind in ("decimal", "double", "float")},
}
OF_ONE_NUMBER = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Cot Sin Sinh Tan Tanh Cbrt Exp Expm1 Log10 Log1p Log2"
EXPRESSIONS = {
    "GetJsonObject": "get_json_object(s, '$.a')",
    "JsonToStructs": "from_json(s, 'a int')",
    "JsonTuple": "json_tuple(s, 'a')",
    "ParseUrl": "parse_url(s, 'HOST')",
    "StddevPop": "stddev_pop(x)",
    "StddevSamp": "stddev_samp(x)",
    "VariancePop": "var_pop(x)",
    "VarianceSamp": "var_samp(x)",
    "Hypot": "hypot(x, x)",
    "Log": "ln(x)",
    "Logarithm": "log(x, x)",
    "Pow": "pow(x, x)",
    **{name: f"{name}(x)" for name in OF_ONE_NUMBER.split()},
}


def off_the_gpu(query):
    plan = spark._jvm.com.nvidia.spark.rapids.ExplainPlan.explainPotentialGpuPlan(spark.sql(query)._jdf, "ALL")
    return re.findall(r"^ *[!^].*", plan, re.MULTILINE)


def off_and_on(key, query):
    by_default = off_the_gpu(query)
    spark.conf.set(key, "true")
    turned_on = off_the_gpu(query)
    spark.conf.set(key, "false")
    return {"by_default": by_default, "turned_on": turned_on}


QUERIES = {
    **{f"{name}.enabled": f"SELECT {text} FROM in_parquet" for name, text in SWITCHES.items()},
    **{f"{name}.enabled": f"SELECT * FROM {table}" for name, table in SCANS.items()},
    **{f"expression.{name}": f"SELECT {text} FROM in_parquet" for name, text in EXPRESSIONS.items()},
}
for name, query in QUERIES.items():
    report(f"spark.rapids.sql.{name}", off_and_on, f"spark.rapids.sql.{name}", query)
report("exact", off_the_gpu, "SELECT s, sum(d), max(x * 2) FROM in_parquet GROUP BY s ORDER BY s")
