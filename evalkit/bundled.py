"""Where the built-in notebooks and assets lie: inside an installed wheel, or at the top of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent

NOTEBOOKS = _ROOT / "notebooks"
ASSETS = _ROOT / "assets"
EXAMPLE_STUDY = ASSETS / "example" / "study.yaml"
