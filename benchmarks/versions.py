"""Run the simulated example with the lowest library versions that pyproject.toml allows, and with the newest.

Run as `make test-versions`. Each environment is made afresh by uv, in a temporary folder, and runs the example with
both ways of starting a kernel. Exits 1 if a run fails, or if the runs do not all give the same tables.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv"]


def install(wheel: Path, folder: Path, resolution: str) -> Path:
    """Install evalkit and its libraries in a new environment, and return its Python."""
    python = folder / "bin" / "python"
    subprocess.run([*UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    options = ["--python", python, "--resolution", resolution, "--compile-bytecode"]
    # Naming pyproject.toml makes its libraries direct requirements, which are the ones that uv lowers.
    subprocess.run([*UV, "pip", "install", *options, "--requirements", ROOT / "pyproject.toml", wheel], check=True)
    return python


def run_example(python: Path, out: Path, start: str) -> bool:
    """Whether the example, as the wheel ships it, runs to the end."""
    print(f"Running the example into {out.name}", flush=True)
    (study,) = python.parents[1].glob("lib/*/site-packages/evalkit/data/assets/example/study.yaml")
    command = [python, "-I", "-m", "evalkit", "run", study, "--out", out]
    environment = os.environ | {"EVALKIT_START": start}
    return subprocess.run(command, env=environment, cwd=out.parent).returncode == 0


def table_names(out: Path) -> set[Path]:
    return {path.relative_to(out) for path in out.rglob("tables/*.tsv")}


def differences(first: Path, second: Path) -> list[str]:
    """How the tables of two output folders differ, beyond the rounding of floating-point numbers."""
    found = [f"{name} is in only one" for name in sorted(table_names(first) ^ table_names(second))]
    for name in sorted(table_names(first) & table_names(second)):
        try:
            tables = pd.read_csv(first / name, sep="\t"), pd.read_csv(second / name, sep="\t")
            pd.testing.assert_frame_equal(*tables, check_dtype=False, check_exact=False, rtol=1e-4, atol=1e-6)
        except AssertionError as error:
            found.append(f"{name}: {str(error).splitlines()[0]}")
    return [f"{first.name} against {second.name}: {difference}" for difference in found]


def main() -> int:
    problems, finished = [], []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
        (wheel,) = Path(folder).glob("*.whl")
        for resolution in ("lowest-direct", "highest"):
            python = install(wheel, Path(folder, resolution), resolution)
            for start in ("fork", "spawn") if sys.platform == "linux" else ("spawn",):
                out = Path(folder, f"{resolution}-{start}")
                if run_example(python, out, start):
                    finished.append(out)
                else:
                    problems.append(f"{out.name} failed")
        for out in finished[1:]:
            problems += differences(finished[0], out)
        print("\n".join(problems) or f"All {len(finished)} runs gave the same {len(table_names(finished[0]))} tables.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
