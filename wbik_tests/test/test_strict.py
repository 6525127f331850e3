import subprocess
import sys


def test_strict_turns_every_kind_of_skip_into_a_failure(tmp_path):
    (tmp_path / "test_marked.py").write_text("import pytest\n@pytest.mark.skip(reason='no bag')\ndef test(): pass")
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('no_such_package')")
    command = [sys.executable, "-m", "pytest", "-p", "wbik_tests.strict", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "2 errors" in done.stdout
    assert "no bag" in done.stdout
