"""The catalog of `submit --local`, in which a folder of JSON files takes the place of Glue."""

import json
from pathlib import Path

from sparkeks.base import names
from sparkeks.features.connector import extend
from sparkeks.features.feature import LocalCatalog
from sparkeks.features.glue import settings
from sparkeks.features.s3a.settings import WAREHOUSE

_FOLDER = "catalog"


def complete(conf: dict[str, str], catalog: LocalCatalog | None) -> None:
    extend(conf, "spark.plugins.defaultList", names.DRIVER_PLUGIN)
    if not catalog:
        return
    conf["spark.hadoop.sparkeks.glue.folder"] = str(catalog.data / _FOLDER)
    if settings.own_metastore(conf):
        return
    # A rendered job has the cluster's databases and warehouse.
    if conf.pop(settings.DATABASES, None):
        conf.pop(WAREHOUSE, None)
    conf.setdefault(WAREHOUSE, str(catalog.data / names.DATABASES_FOLDER))
    for key, value in settings.defaults(names.LOCAL_DATABASE, catalog.databases).items():
        conf.setdefault(key, value)


def adopt_tables(data: Path) -> None:
    """Register the Iceberg tables that earlier releases kept in folders, with no catalog. Their files stay in place."""
    for hint in (data / names.TABLES_FOLDER / names.LOCAL_DATABASE).glob("*/metadata/version-hint.text"):
        name = hint.parent.parent.name.lower()
        file = data / _FOLDER / "tables" / names.LOCAL_DATABASE / f"{name}.json"
        if file.exists():
            continue
        metadata = hint.with_name(f"v{hint.read_text(encoding='utf-8').strip()}.metadata.json")
        parameters = {"table_type": "ICEBERG", "metadata_location": str(metadata)}
        entry = {"name": name, "tableType": "EXTERNAL_TABLE", "parameters": parameters, "versionId": "0"}
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(entry), encoding="utf-8")
        # With the hint, a dropped table would come back.
        hint.unlink()
