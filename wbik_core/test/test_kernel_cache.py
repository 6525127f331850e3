import pytest

from wbik_core.cache import cache_folder
from wbik_core.kernels._numba.cache import source_digest


def test_an_edit_to_an_imported_kernel_changes_where_the_caller_is_cached(tmp_path):
    digests = []
    for version in ("old", "new"):
        folder = tmp_path / version
        (folder / "math").mkdir(parents=True)
        (folder / "top.py").write_text("from wbik_core.kernels.math.middle import f\n")
        (folder / "math" / "middle.py").write_text("from wbik_core.kernels.bottom import (\n    g,\n)\n")
        (folder / "bottom.py").write_text(f"g = {version!r}\n")
        digests.append(source_digest(folder / "top.py", folder))
    assert digests[0] != digests[1]


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WBIK_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="WBIK_CACHE_DIR"):
        folder = cache_folder()
    assert folder.is_dir()
    assert cache_folder() == folder
