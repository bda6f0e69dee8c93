import shutil
import subprocess
import sys

import pytest

from evalkit.bundled import EXAMPLE_STUDY


@pytest.fixture(scope="session")
def command():
    """Run `python -m evalkit` as a process of its own, and check its exit status."""

    def run(*arguments, status=0, module="evalkit", **options):
        line = [sys.executable, "-m", module, *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, text=True, timeout=900, **options)
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def example(tmp_path):
    """A copy of the simulated example's study file and inputs."""
    return shutil.copytree(EXAMPLE_STUDY.parent, tmp_path / "example") / "study.yaml"
