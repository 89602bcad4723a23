import pytest

from sparkeks.jobs.load.flag_table import JobOptions
from sparkeks.jobs.load.job_file import load_file
from sparkeks.jobs.review import review
from sparkeks.spec import dependencies
from tests.jobs.support import codes, reviewed

OWN = "s3://sparkeks-dev-not-deployed/teams/spark-team-a"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "my, files #1"
    (folder / "lib").mkdir(parents=True)
    for name in ("a.py", "b.py", "lib/a.py"):
        (folder / name).touch()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("entry", "found"),
    [
        ("~/a.py", []),
        ("a.py, b.py", []),
        ("a.py,./a.py", []),
        ("a.py#x.py", []),
        ("a.py,lib/a.py#x.py", []),
        ("lib/", []),
        (f"{OWN}/m.py", []),
        ("file://[x/a.py", ["local-file"]),
        ("a.py,c.py", ["local-file"]),
        ("~nobody-has-this-name/a.py", ["local-file"]),
        ("a.py,lib/a.py", ["duplicate-file"]),
        (f"a.py,{OWN}/a.py", ["duplicate-file"]),
        ("lib#x", ["dependency"]),
        (f"{OWN}/lib/", ["dependency"]),
        (f"{OWN}/*.py", ["dependency"]),
    ],
)
def test_check_passes_what_submit_can_carry(dev, entry, found):
    assert codes(reviewed(dev, {"deps": {"pyFiles": [entry]}})) == found


@pytest.mark.parametrize("patch", ["deps: {files: [lib]}", "deps: {archives: [lib]}", "mainApplicationFile: lib.py"])
def test_a_folder_is_not_a_file(dev, home, patch):
    (home / "lib.py").mkdir()
    assert codes(reviewed(dev, patch)) == ["dependency"]


def test_only_submit_can_rename_a_file(dev):
    patch = "deps: {files: ['https://example.com/a.csv#b.csv']}"
    assert (codes(reviewed(dev, patch)), codes(reviewed(dev, patch, uploads=False))) == ([], ["ignored"])


def test_the_folders_above_a_script_and_its_modules_may_have_any_name(dev, home):
    (job,) = load_file(home / "a.py", JobOptions(py_files=["b.py,~/lib/a.py#c.py"])).jobs
    assert codes(review(job, dev)) == []
    files = dependencies.files(job.spec, job.directory, "pyFiles")
    assert [(file.path, file.name) for file in files] == [(home / "b.py", "b.py"), (home / "lib/a.py", "c.py")]
