import json
import os
import shutil

import pytest

from evalkit.bundled import ASSETS, NOTEBOOKS, PACKAGE
from tests.runner.light import Light

PER_RUN = ["01_ground_truth", "02_chromosomal", "03_plasmid", "04_per_st"]
SMALL, LARGE = ([f"{tier}/{name}" for name in PER_RUN] for tier in ("0.3K", "0.6K"))
SCALING = ["scaling/05_scaling"]


@pytest.fixture
def done(tmp_path):
    light = Light(tmp_path)
    assert light.run() == SMALL + LARGE + SCALING
    return light


def test_nothing_runs_until_something_changes(done):
    assert len({pid for _, pid in done.trace()}) == 9, "each notebook has a process of its own"
    before = done.files()
    (done.folder / "metadata.tsv").touch()
    assert done.run() == []
    assert done.files() == before

    calls = done.folder / "results/0.3k/gene_calls.tsv"
    stat = calls.stat()
    calls.write_text(calls.read_text().replace("\t1\t", "\t2\t", 1))
    os.utime(calls, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (calls.stat().st_size, calls.stat().st_mtime_ns) == (stat.st_size, stat.st_mtime_ns)
    assert done.run("--dry-run") == []
    assert done.stdout.count("would run") == 5
    assert done.run() == SMALL + SCALING

    (done.folder / "results/0.6k/segments.parquet").unlink()
    assert done.run() == LARGE + SCALING
    done.edit(lambda study: study.update(seed=5))
    assert done.run() == SMALL + LARGE + SCALING
    assert done.run("--force", "--tier", "0.3K") == SMALL


def test_a_changed_notebook_or_a_missing_output_is_redone_alone(done):
    done.notebook("03_plasmid", "print('edited')")
    (done.out / "0.6K/all/04_per_st.txt").unlink()
    assert done.run() == ["0.3K/03_plasmid", "0.6K/03_plasmid", "0.6K/04_per_st"]
    (done.out / "supplement.html").unlink()
    assert done.run() == []
    assert (done.out / "supplement.html").exists()


def test_a_change_to_evalkit_redoes_everything(tmp_path):
    checkout, light = tmp_path / "checkout", Light(tmp_path)
    for folder in (PACKAGE, ASSETS, NOTEBOOKS):
        shutil.copytree(folder, checkout / folder.name)
    assert light.run("--tier", "0.3K", cwd=checkout) == SMALL
    assert light.run("--tier", "0.3K", cwd=checkout) == []
    with (checkout / "evalkit/metrics/counts.py").open("a") as source:
        source.write("# changed\n")
    assert light.run("--tier", "0.3K", cwd=checkout) == SMALL


def test_an_added_notebook_runs_is_linked_and_can_leave(done):
    done.notebook(
        "06_mine",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        "kept = open(f'{out_dir}/open.txt', 'w')\nkept.write('unclosed')",
    )
    source = (done.notebooks / "06_mine.ipynb").read_bytes()
    assert done.run() == ["0.3K/06_mine", "0.6K/06_mine"]
    files = done.files()
    assert b'href="06_mine.html"' in files["0.3K/all/01_ground_truth.html"]
    assert b"data:image/png" in files["0.3K/all/06_mine.html"]
    assert files["0.3K/all/open.txt"] == b"unclosed"
    assert (done.notebooks / "06_mine.ipynb").read_bytes() == source

    (done.notebooks / "06_mine.ipynb").unlink()
    assert done.run() == []
    assert not any("06_mine" in name or b"06_mine" in content for name, content in done.files().items())
    assert "0.3K/all/params.yaml" in done.files()


def test_a_tier_that_leaves_takes_only_its_own_files(done):
    assert "Tier 0.3K" in (done.out / "supplement.html").read_text()
    (done.out / "0.3K/all/notes.txt").write_text("mine")
    done.edit(lambda study: study["tiers"].pop("0.3K"))
    done.run("--dry-run")
    assert done.stdout.count("would remove 0.3K/all/") == 4
    assert done.run() == SCALING
    assert "Removed the output of 0.3K/all/03_plasmid" in done.stderr
    assert "0.3K" not in (done.out / "supplement.html").read_text()
    assert [name for name in done.files() if name.startswith("0.3K")] == ["0.3K/all/notes.txt"]


def test_tiers_can_run_at_once_and_need_no_other_tiers_calls(tmp_path):
    light = Light(tmp_path)
    (light.folder / "results/0.6k").rename(tmp_path / "still training")
    assert light.run("--tier", "0.3K", "--dry-run") == []
    assert not light.out.exists()
    (tmp_path / "still training").rename(light.folder / "results/0.6k")

    for process in [light.start("--tier", tier) for tier in ("0.3K", "0.6K", "0.6K")]:
        _, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
    assert sorted(name for name, _ in light.trace()) == SMALL + LARGE
    assert not {"supplement.html", "manifest.json", "scaling"} & {path.name for path in light.out.iterdir()}
    assert light.run() == SCALING
    assert json.loads((light.out / "manifest.json").read_text())["status"] == "complete"


def test_the_manifest_cuts_an_absolute_path_short(tmp_path):
    light, elsewhere = Light(tmp_path), tmp_path / "someone/data/metadata.tsv"
    elsewhere.parent.mkdir(parents=True)
    (light.folder / "metadata.tsv").rename(elsewhere)
    light.edit(lambda study: (study.update(metadata=str(elsewhere)), study["tiers"].pop("0.6K")))
    light.run()
    manifest = (light.out / "manifest.json").read_text()
    assert '".../data/metadata.tsv"' in manifest
    assert "someone" not in manifest
