"""The real uv, on wheels that the tests make."""

import io
import json
import tarfile
import zipfile

import pytest

from sparkeks.base.findings import UserError
from sparkeks.run.packages.wheels import Request
from sparkeks.toolchain import indexes
from tests.run.trees import commit, write

ARM, X86 = "cp310-cp310-manylinux2014_aarch64", "cp310-cp310-manylinux2014_x86_64"


def wheel(folder, name, version="1.0", tag="py3-none-any", needs=()):
    info = f"{name}-{version}.dist-info"
    requires = "".join(f"Requires-Dist: {each}\n" for each in needs)
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        archive.writestr(f"{name}.py", f"{version} {tag}")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture
def submit(client, bucket, tmp_path, monkeypatch):
    """Returns what each architecture's archive holds, by module."""
    (tmp_path / "uv.toml").write_text("no-index = true")
    for name, value in {"UV_CACHE_DIR": tmp_path / "cache", "UV_OFFLINE": 1, "PIP_FIND_LINKS": ""}.items():
        monkeypatch.setenv(name, str(value))
    (wheels := tmp_path / "wheels").mkdir()
    for tag in (ARM, X86):
        wheel(wheels, "fast", tag=tag, needs=["pure", "numpy", "pyspark"])
    for name, version, *tag in (("pure", "1.0"), ("numpy", "2.2.6"), ("numpy", "2.9.0"), ("intel", "1.0", X86)):
        wheel(wheels, name, version, *tag)

    def modules(address):
        body = bucket.Object(address.removeprefix("s3://bucket/")).get()["Body"].read()
        with tarfile.open(fileobj=io.BytesIO(body)) as archive:
            return {
                each.name[2:-3]: archive.extractfile(each).read().decode()
                for each in archive
                if each.name.endswith(".py")
            }

    def run(text, name="requirements.txt", encoding="utf-8", links="wheels"):
        (tmp_path / name).write_text(text, encoding)
        given = None if name == "etl.py" else name
        client.submit("etl.py", replace=True, requirements=given, find_links=links)
        pod = client.created("etl")["spec"]["executor"]["template"]["spec"]
        archives = (each.split("=") for fetch in pod.get("initContainers", ()) for each in fetch["command"][3:])
        return {architecture: modules(address) for architecture, address in archives}

    return run


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        ("fast\n", "requirements.txt", "utf-8"),
        ("# ours\r\nFast >= 1  # a note\r\n", "requirements.txt", "utf-16"),
        ("fast\n", "deps.in", "utf-8-sig"),
        ('[project]\nname = "etl"\nversion = "1"\ndependencies = ["fast"]\n', "pyproject.toml", "utf-8"),
        ('# /// script\r\n# dependencies = [\r\n#   "fast",\r\n# ]\r\n# ///\r\nprint()\r\n', "etl.py", "utf-8"),
    ],
)
def test_each_architecture_gets_its_own_wheels_and_nothing_that_the_image_has(submit, text, name, encoding):
    pure = {"pure": "1.0 py3-none-any"}
    assert submit(text, name, encoding) == {
        "amd64": pure | {"fast": f"1.0 {X86}"},
        "arm64": pure | {"fast": f"1.0 {ARM}"},
    }


def test_the_jobs_version_wins_over_the_images(submit):
    assert submit("numpy>2.5")["arm64"] == {"numpy": "2.9.0 py3-none-any"}
    assert submit("numpy\npyspark==4.0.0") == {}


def test_an_unchanged_set_is_neither_resolved_nor_uploaded_again(submit, bucket, monkeypatch):
    first, stored = submit("fast"), [each.key for each in bucket.objects.all()]
    monkeypatch.setattr(Request, "_uv", None)
    assert (submit("fast"), [each.key for each in bucket.objects.all()]) == (first, stored)


def test_a_change_in_a_file_that_another_names_is_seen(submit, tmp_path):
    (tmp_path / "base.txt").write_text("pure")
    assert list(submit("-r base.txt")["amd64"]) == ["pure"]
    (tmp_path / "base.txt").write_text("./own-1.0-py3-none-any.whl")
    wheel(tmp_path, "own")
    assert list(submit("-r base.txt")["amd64"]) == ["own"]
    wheel(tmp_path, "own", needs=["pure"])
    assert sorted(submit("-r base.txt")["amd64"]) == ["own", "pure"]


def test_a_folder_of_wheels_that_the_file_names_is_searched_and_watched(submit, tmp_path):
    assert submit("--find-links wheels\npure", links=None)["amd64"] == {"pure": "1.0 py3-none-any"}
    wheel(tmp_path / "wheels", "pure", "2.0")
    assert submit("--find-links wheels\npure", links=None)["amd64"] == {"pure": "2.0 py3-none-any"}


def test_a_package_comes_from_the_index_that_it_is_pinned_to(submit, tmp_path):
    for name, tag in (("public", "py3-none-any"), ("private", "py310-none-any")):
        (folder := tmp_path / name / "acme").mkdir(parents=True)
        wheel(folder, "acme", tag=tag)
        (folder / "index.html").write_text("".join(f'<a href="{w.name}">{w.name}</a>' for w in folder.glob("*.whl")))
    (tmp_path / "uv.toml").unlink()
    public, private = (
        f'[[tool.uv.index]]\nname = "{n}"\nurl = "{(tmp_path / n).as_uri()}"\n' for n in ("public", "private")
    )
    project = '[project]\nname = "etl"\nversion = "1"\ndependencies = ["acme"]\n'
    project += '[tool.uv.sources]\nacme = {index = "private"}\n'
    theirs = {"acme": "1.0 py310-none-any"}
    assert submit(f"{project}{public}default = true\n{private}explicit = true", "pyproject.toml")["arm64"] == theirs
    block = "".join(f"# {line}\n" for line in ["/// script", 'dependencies = ["acme"]', *private.splitlines(), "///"])
    assert submit(block, "etl.py")["arm64"] == theirs


def test_an_architecture_that_needs_nothing_still_has_an_archive(submit):
    assert submit('intel; platform_machine == "x86_64"') == {"amd64": {"intel": f"1.0 {X86}"}, "arm64": {}}


def test_a_package_for_one_architecture_keeps_the_job_there_with_a_note(submit, client, caplog):
    caplog.set_level("INFO", "sparkeks")
    for _ in ("resolved", "cached"):
        caplog.clear()
        assert list(submit("intel")) == ["amd64"]
        assert client.created("etl")["spec"]["driver"]["nodeSelector"]["kubernetes.io/arch"] == "amd64"
        assert "does not run on arm64 nodes: intel==1.0 has no wheel for arm64" in caplog.text


def test_a_package_that_does_not_exist_is_named_and_nothing_is_created(submit, cluster, bucket):
    with pytest.raises(UserError, match="absent"):
        submit("absent")
    assert (list(bucket.objects.all()), [key for key in cluster.objects if key[0] != "configmaps"]) == ([], [])


def test_pips_index_is_used_and_its_password_is_kept_nowhere(submit, client, bucket, tmp_path, monkeypatch):
    def sign_in(token):
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = https://aws:{token}@index.test/simple\n")
        return indexes.described(indexes.environment(""))

    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("PIP_INDEX_URL", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    assert sign_in("old") == sign_in("hunter2")
    assert indexes.environment("")["UV_INDEX_URL"] == "https://aws:hunter2@index.test/simple"
    assert "UV_INDEX_URL" not in indexes.environment("--index-url https://own.test/simple")
    assert submit("pure")
    stored = b"".join(each.get()["Body"].read() for each in bucket.objects.all())
    assert b"hunter2" not in stored + json.dumps(client.created("etl")).encode()


# A build backend that needs no download. Like flit's and uv's, it packs every file of the package's folder.
BACKEND = """
import os, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    (name,) = os.listdir("src")
    with zipfile.ZipFile(f"{wheel_directory}/{name}-1-py3-none-any.whl", "w") as wheel:
        for folder, _, files in os.walk("src", followlinks=True):
            for file in files:
                wheel.write(f"{folder}/{file}", f"{folder}/{file}"[4:])
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "".join(f"{each},,\\n" for each in wheel.namelist()))
    return f"{name}-1-py3-none-any.whl"

build_editable = build_wheel
"""


def project(folder, files, needs=(), more=""):
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    about = f'[project]\nname = "{folder.name}"\nversion = "1"\ndependencies = {json.dumps(needs)}\n'
    sources = {f"src/{folder.name}/{name}": text for name, text in files.items()}
    write(folder, {"pyproject.toml": build + about + more, "backend.py": BACKEND, **sources})
    return folder / "src" / folder.name


@pytest.mark.parametrize("name", ["build/a", "dist/a", "linked/a"])
def test_an_edit_anywhere_in_a_project_is_seen(submit, tmp_path, name):
    package = project(tmp_path / "shop", {"__init__.py": ""})
    (tmp_path / "shared").mkdir()
    (package / "linked").symlink_to(tmp_path / "shared")
    for text in ("old", "new"):
        write(package, {f"{name}.py": text})
        assert submit("./shop")["amd64"][f"shop/{name}"] == text


def test_a_moved_module_is_a_change_and_the_output_of_a_build_is_not(tmp_path):
    package = project(tmp_path / "shop", {"a/m.py": ""})
    (tmp_path / "r.txt").write_text("./shop")
    before = Request([tmp_path / "r.txt"], [], "3.10").digest()
    write(tmp_path / "shop", {"build/lib/m.py": "", "dist/shop.whl": "", "src/shop.egg-info/PKG-INFO": ""})
    assert Request([tmp_path / "r.txt"], [], "3.10").digest() == before
    (package / "a").rename(package / "b")
    assert Request([tmp_path / "r.txt"], [], "3.10").digest() != before


@pytest.mark.parametrize(
    "source", ['{path = "common"}', '{workspace = true}\n[tool.uv.workspace]\nmembers = ["common"]']
)
@pytest.mark.parametrize("direct", [True, False])
def test_an_edit_in_a_project_that_another_needs_is_seen(submit, tmp_path, source, direct):
    is_sibling = "path" in source and not direct
    folder = tmp_path if direct else tmp_path / "shop"
    source = source.replace('"common"', '"../common"') if is_sibling else source
    project(tmp_path / "shop", {"a.py": ""}, ["common"], f"[tool.uv.sources]\ncommon = {source}")
    for text in ("old", "new"):
        project((tmp_path if is_sibling else folder) / "common", {"a.py": text})
        listed = ((tmp_path / "shop/pyproject.toml").read_text(), "pyproject.toml") if direct else ("./shop",)
        assert submit(*listed)["amd64"]["common/a"] == text


@pytest.mark.parametrize("indirect", [False, True])
def test_a_git_branch_is_built_again_when_it_moves(submit, tmp_path, bucket, monkeypatch, indirect):
    monkeypatch.delenv("UV_OFFLINE")
    line = f"shop @ git+{(tmp_path / 'shop').as_uri()}@main"
    if indirect:
        project(tmp_path / "etl", {"a.py": ""}, [line])
    for text in ("old", "new"):
        project(tmp_path / "shop", {"a.py": text})
        commit(tmp_path / "shop")
        assert submit("./etl" if indirect else line)["amd64"]["shop/a"] == text
    stored = [each.key for each in bucket.objects.all()]
    submit("./etl" if indirect else line)
    assert [each.key for each in bucket.objects.all()] == stored


def test_a_projects_wheel_is_uploaded_without_its_private_files(submit, tmp_path, bucket, caplog):
    caplog.set_level("INFO", "sparkeks")
    names = ("__init__.py", "a_pb2.py", "rates.csv", "local.cfg", "key.pem", ".env", "dump/rows.csv")
    project(tmp_path / "shop", dict.fromkeys(names, ""))
    write(tmp_path / "shop", {".gitignore": "*_pb2.py\nlocal.cfg\ndump/\n"})
    submit("./shop")
    (stored,) = (each for each in bucket.objects.all() if each.key.endswith("amd64.tar.gz"))
    with tarfile.open(fileobj=io.BytesIO(stored.get()["Body"].read())) as archive:
        files = {each.name for each in archive if each.isfile() and each.name.startswith("./shop/")}
    assert files == {"./shop/__init__.py", "./shop/a_pb2.py", "./shop/rates.csv"}
    assert "shop/local.cfg" in caplog.text
