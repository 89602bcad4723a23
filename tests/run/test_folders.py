"""What a folder in `--py-files` uploads."""

import io
import os
import subprocess
import sys
import zipfile
from urllib.parse import unquote

import pytest

from sparkeks.run import folders
from tests.run.trees import commit, write

PRIVATE = dict.fromkeys(("prod.env", "key.pem", "infra/terraform.tfstate"), "private")


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "my-project", {"etl.py": "", "shop/a.py": ""})
    return tmp_path / "my-project"


@pytest.fixture
def packed(project, tmp_path):
    def run(folder=project, code=(project / "etl.py",)):
        run.said = []
        folders.pack(folder, tmp_path / "out.zip", code, run.said.append)
        with zipfile.ZipFile(tmp_path / "out.zip") as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
        return sorted(set(names) - {"etl.py", "shop/a.py", f"{folder.name}/__init__.py"})

    return run


def test_submit_uploads_each_file_once_and_says_what_it_leaves_out(client, bucket, project, monkeypatch, caplog):
    caplog.set_level("INFO", "sparkeks")
    write(
        project, {".gitignore": "*.env\n*.pem\n*.tfstate\n*_pb2.py", "etl.py": "import a_pb2", "a_pb2.py": ""} | PRIVATE
    )
    commit(project)
    monkeypatch.chdir(project)
    client.submit("etl.py", py_files=".")
    address = client.created("etl")["spec"]["sparkConf"]["spark.sparkeks.pyFiles"]
    body = bucket.Object(unquote(address.removeprefix("s3a://bucket/"))).get()["Body"].read()
    assert zipfile.ZipFile(io.BytesIO(body)).namelist() == ["shop/", "a_pb2.py", "etl.py", "shop/a.py"]
    assert "my-project.zip has 3 files: a_pb2.py, etl.py, shop/a.py" in caplog.text
    assert "git ignores them: infra/, key.pem, prod.env" in caplog.text


@pytest.mark.parametrize("state", ["repository", "no repository", "no git"])
def test_gitignore_applies_with_or_without_git(packed, project, monkeypatch, state):
    patterns = "\ufeff# ours\r\n*.cfg\r\n!keep.cfg\r\n/dump/\r\n"
    write(project, {".gitignore": patterns, "shop/.gitignore": "*.csv\n!b.cfg"})
    write(project, dict.fromkeys(("a.cfg", "keep.cfg", "dump/a", "shop/dump/a", "shop/a.csv", "shop/b.cfg"), ""))
    if state != "no repository":
        commit(project)
    if state == "no git":
        monkeypatch.setenv("PATH", "")
    assert packed() == ["keep.cfg", "shop/b.cfg", "shop/dump/a"]


def test_the_rules_above_the_folder_apply(packed, project):
    write(project, {".gitignore": "*.cfg", "shop/a.cfg": ""})
    assert packed(project / "shop") == ["a.py"]


def test_what_git_tracks_is_uploaded_and_the_users_own_excludes_apply(packed, project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    write(tmp_path, {"config/git/ignore": "notes.txt"})
    write(project, {".gitignore": "data/", "data/rates.csv": "", "data/dump.csv": "", "test.key": "", "notes.txt": ""})
    commit(project, "data/rates.csv")
    write(project, {".git/info/exclude": "mine.txt", "mine.txt": "", "new.txt": ""})
    assert packed() == ["data/rates.csv", "new.txt", "test.key"]


def test_credentials_stay_here_without_any_gitignore(packed, project):
    write(project, PRIVATE | {"ca.pem": "-----BEGIN CERTIFICATE-----", "credentials/a.py": ""})
    assert packed() == ["ca.pem", "credentials/a.py"]
    write(project, {".gitignore": "!prod.env"})
    assert "prod.env" in packed()


def test_an_ignored_folder_that_the_job_names_is_uploaded(packed, project):
    write(project, {".gitignore": "deps/\nlib/", "deps/lib/a.py": "", "deps/prod.env": ""})
    commit(project)
    assert packed(project / "deps") == ["lib/a.py"]


def test_an_ignored_module_is_uploaded_only_if_the_job_imports_it(packed, project):
    generated = {
        "gen/__init__.py": "",
        "gen/a_pb2.py": "from . import b_pb2",
        "gen/b_pb2.py": "",
        "shop/_version.py": "",
    }
    write(project, generated | {".gitignore": "gen/\n_version.py\ntokens.py", "gen/c_pb2.py": "", "tokens.py": ""})
    write(project, {"etl.py": "import shop.a", "shop/a.py": "from ._version import x\nfrom gen import a_pb2"})
    write(project, {"deploy.py": "import tokens"})
    assert packed() == sorted(["deploy.py", *generated])


@pytest.mark.parametrize("script", ["import importlib\nimportlib.import_module(name)", None])
def test_where_any_module_may_be_imported_so_may_what_it_imports(packed, project, script):
    write(project, {".gitignore": "*_pb2.py", "etl.py": script or "", "shop/a.py": "import a_pb2", "bad.py": "def ("})
    write(project, {"a_pb2.py": "", "b_pb2.py": ""})
    assert packed(code=[project / "etl.py"] if script else []) == ["a_pb2.py", "bad.py"]


def test_a_link_is_followed_only_within_the_project(packed, project, tmp_path):
    write(tmp_path, {"other/token.txt": "", "other/util.py": "", "other/unused.py": ""})
    write(project, {".gitignore": "*.cfg", "a.cfg": "", ".env": "", "common/b.py": "", "etl.py": "import out.util"})
    links = {"out": "../../other", "t": "../../other/token.txt", "c": "../a.cfg", "e": "../.env", "in": "../common"}
    for name, target in (links | {"gone": "absent", "up": "..", "self": "self"}).items():
        (project / "shop" / name).symlink_to(target)
    os.mkfifo(project / "shop/pipe")
    commit(project)
    assert packed(project / "shop") == ["a.py", "in/b.py", "out/util.py"]
    assert "not regular files: gone, pipe, self" in "\n".join(packed.said)


@pytest.mark.parametrize(("name", "check"), [("json", "json.dumps(1)"), ("shared", "import shared.a, shared.b")])
def test_a_folder_hides_no_package_of_its_name(tmp_path, name, check):
    write(tmp_path, {f"{name}/a.py": "", "site/shared/b.py": ""})
    folders.pack(tmp_path / name, tmp_path / "out.zip", [], print)
    code = f"import sys; sys.path[:0] = ['out.zip', 'site']; import {name}, a; {check}"
    assert subprocess.run([sys.executable, "-I", "-S", "-c", code], cwd=tmp_path).returncode == 0


def test_a_file_of_credentials_that_the_job_names_gets_a_warning(client, project):
    write(project, PRIVATE)
    findings = client.check(project / "etl.py", files=f"{project}/*.env", team="spark-team-a").findings
    assert [(each.severity, each.code) for each in findings] == [("warning", "credentials")]
