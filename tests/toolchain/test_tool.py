import pytest

from sparkeks.toolchain.tool import Tool


@pytest.fixture(autouse=True)
def _cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARKEKS_CACHE", str(tmp_path))


def test_a_tool_is_built_once_for_each_recipe():
    built = []

    def build(folder):
        folder.mkdir()
        built.append(folder)

    folders = [Tool("a", "a tool", recipe, build).install() for recipe in ("1", "1", "2")]
    assert built == folders[1:]
    assert folders[0] == folders[1] != folders[2]


def test_what_an_interrupted_build_left_is_not_used():
    def interrupted(folder):
        (folder / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Tool("a", "a tool", "1", interrupted).install()
    folder = Tool("a", "a tool", "1", lambda folder: folder.mkdir()).install()
    assert not (folder / "half").exists()
