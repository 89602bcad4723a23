"""Chooses the image for a job's Spark version, and takes off its class path what the job brings itself."""

from sparkeks import features
from sparkeks.features.connector import add_jar
from sparkeks.jobs.complete import models
from sparkeks.model import image
from sparkeks.model.runtime import line_of
from sparkeks.spec import dependencies, pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import artifacts, choose_image, image_of
from sparkeks.spec.view import OWN_CONNECTORS_ANNOTATION, ROLES

# The only folder that both the operator's pod and a driver can write to.
IVY_FOLDER = "/tmp/.ivy2"


def fill_image(draft: Draft) -> None:
    spec, images = draft.spec, draft.platform.images
    asked = spec.get("sparkVersion", "")
    if not spec.get("image") and not all(spec[role].get("image") for role in ROLES):
        for_gpus = any(feature.image == "gpu" for feature in features.used_by(draft)) or _needs_gpu_libraries(draft)
        chosen = (for_gpus and choose_image(images, "gpu", asked)) or choose_image(images, "cpu", asked)
        spec["image"] = chosen.reference if chosen else images.cpu
        version = (chosen and chosen.spark_version) or images.spark_version
        if not asked and line_of(version) != line_of(images.spark_version):
            message = f"the job runs on Spark {version}, the version of the stack's GPU image"
            draft.note(("sparkVersion",), "spark-version", message)
    used = image_of(draft, "driver")
    if not asked:
        spec["sparkVersion"] = used.spark_version or images.spark_version
    elif used.target and (exact := used.spark_version) and asked != exact and line_of(asked) == line_of(exact):
        spec["sparkVersion"] = exact
        if asked.strip() != line_of(asked):
            message = f"the job runs on Spark {exact}, the stack's release of Spark {line_of(asked)}"
            draft.note(("sparkVersion",), "spark-version", message)


def _needs_gpu_libraries(draft: Draft) -> bool:
    """Where the GPU image has nothing for the job's own code, the CPU image is quicker to pull."""
    images, asked = draft.platform.images, draft.spec.get("sparkVersion", "")
    offered = choose_image(images, "gpu", asked)
    if not offered or (asked and line_of(offered.spark_version or asked) != line_of(asked)):
        return False
    if models.applies(draft) and (images.gpu_has_cuda or not images.gpu_is_ours):
        return True
    return images.gpu_has_packages and bool(pods.gpus(draft, "executor") or draft.stage_class)


def fill_class_path(draft: Draft) -> None:
    """Call this after the features, which may drop a package or leave a connector out."""
    if any(dependencies.entries(draft.spec, "packages")):
        draft.default("spark.jars.ivy", IVY_FOLDER)
    replaced = [connector for connector in features.CONNECTORS if connector.is_replaced(draft)]
    for connector in replaced:
        if connector.our_jar and connector.in_image(draft):
            add_jar(draft, connector.name, connector.our_jar)
    own = {*artifacts(draft), *draft.annotation_words(OWN_CONNECTORS_ANNOTATION), *draft.left_out}
    for role in ROLES:
        folders = image_of(draft, role).connectors
        kept = [name for name in folders if name not in own and not any(each.is_in(name) for each in replaced)]
        kept += draft.engines
        given = pods.variable(draft, role, image.CLASS_PATH_VARIABLE)
        # The job's variable would replace the image's. A rendered job has ours in it already.
        for setting in given:
            due = draft.engines if image.CONNECTORS_DIR in setting.value else kept
            if setting.value and (absent := [name for name in due if image.class_path([name]) not in setting.value]):
                draft.put(setting.keys, f"{setting.value}:{image.class_path(absent)}")
        if not given and kept != list(folders):
            # spark-submit drops an empty value.
            key = pods.variable_key(role, image.CLASS_PATH_VARIABLE)
            draft.conf[key] = image.class_path(kept) or image.CONNECTORS_DIR
