from pathlib import Path

from importlinter.cli import lint_imports


def test_imports_point_along_a_photo_s_way(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    assert lint_imports(no_cache=True) == 0
