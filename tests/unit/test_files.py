import ntpath
from types import SimpleNamespace

from gradwatch.host import files


def test_a_path_on_another_windows_drive_is_given_in_full(monkeypatch):
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath))
    assert files.relative_path(r"C:\work\a.md", r"C:\work\site") == r"..\a.md"
    assert files.relative_path(r"D:\out\a.md", r"C:\work") == r"D:\out\a.md"
