import hashlib
import json
import os
import shutil

import pytest
import yaml

import evalkit
from evalkit.bundled import ASSETS, NOTEBOOKS, PACKAGE
from tests.runner.light import RUN_NOTEBOOKS, Light

SMALL, LARGE = ([f"{tier}/{name}" for name in RUN_NOTEBOOKS] for tier in ("0.3K", "0.6K"))
SCALING = ["scaling/05_scaling"]


@pytest.fixture
def done(tmp_path):
    light = Light(tmp_path)
    assert light.run() == SMALL + LARGE + SCALING
    return light


def test_nothing_runs_until_something_changes(done):
    assert len({pid for _, pid in done.trace()}) == len(done.trace()), "each notebook has a process of its own"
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
    assert done.stdout.count("would run") == len(SMALL + SCALING)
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
        "07_mine",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        "kept = open(f'{out_dir}/open.txt', 'w')\nkept.write('unclosed')",
    )
    source = (done.notebooks / "07_mine.ipynb").read_bytes()
    assert done.run() == ["0.3K/07_mine", "0.6K/07_mine"]
    files = done.files()
    assert b'href="07_mine.html"' in files["0.3K/all/01_ground_truth.html"]
    assert b"data:image/png" in files["0.3K/all/07_mine.html"]
    assert files["0.3K/all/open.txt"] == b"unclosed"
    assert (done.notebooks / "07_mine.ipynb").read_bytes() == source

    (done.notebooks / "07_mine.ipynb").unlink()
    assert done.run() == []
    assert not any("07_mine" in name or b"07_mine" in content for name, content in done.files().items())
    assert "0.3K/all/params.yaml" in done.files()


def test_a_tier_that_leaves_takes_only_its_own_files(done):
    assert "0.3K" in (done.out / "supplement.html").read_text()
    (done.out / "0.3K/all/notes.txt").write_text("mine")
    done.edit(lambda study: study["tiers"].pop("0.3K"))
    done.run("--dry-run")
    assert done.stdout.count("would remove 0.3K/all/") == len(SMALL)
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


def test_a_caller_runs_like_a_tier_and_a_later_seed_concerns_only_the_whole_study(done):
    seed = shutil.copytree(done.folder / "results/0.6k", done.folder / "results/seed2") / "gene_calls.tsv"
    done.edit(lambda study: study["tiers"]["0.6K"].update(calls=["results/0.6k", "results/seed2"]))
    assert done.run() == SCALING
    inputs = json.loads(done.files()["manifest.json"])["inputs"]
    assert {"path": "results/seed2/gene_calls.tsv", "sha256": hashlib.sha256(seed.read_bytes()).hexdigest()} in inputs
    seed.write_text(seed.read_text().replace("\t1\t", "\t2\t", 1))
    assert done.run() == SCALING

    done.edit(lambda study: study.update(callers={"rival": {"calls": "results/simulated_rival", "trained": False}}))
    assert done.run() == [f"rival/{name}" for name in RUN_NOTEBOOKS] + SCALING
    assert b'href="../../rival/all/03_plasmid.html"' in done.files()["0.3K/all/03_plasmid.html"]

    seed.write_text(seed.read_text() + "SIMR9\t1.5\t1\n")
    assert done.run(status=2) == []
    assert "seed2" in done.stderr


def test_only_notebooks_of_the_supplement_are_told_so(tmp_path):
    light = Light(tmp_path)
    for name in ("03_plasmid", "05_scaling", "06_signal"):
        light.notebook(name, f"pathlib.Path(out_dir, '{name}.flag').write_text(os.environ['EVALKIT_SUPPLEMENT'])")

    def told():
        return {name.removesuffix(".flag") for name, content in light.files().items() if content == b"1"}

    light.run()
    assert told() == {"0.6K/all/03_plasmid", "scaling/05_scaling"}
    light.edit(lambda study: study.update(supplement="full"))
    assert light.run() == ["0.6K/06_signal", *SCALING]
    light.edit(lambda study: study["tiers"].pop("0.6K"))
    light.run()
    assert told() == {"0.3K/all/03_plasmid", "0.3K/all/06_signal", "scaling/05_scaling"}


def test_the_options_panel_and_names_reach_the_notebooks_and_their_parameter_files(tmp_path):
    light = Light(tmp_path)
    gene = "{side: plasmid, mode: presence, call_columns: [blaKPC-2]}"
    (tmp_path / "one gene.yaml").write_text(f"genes:\n  blaKPC: {gene}")
    light.notebook("03_plasmid", "import evalkit\nprint(list(evalkit.load_study(study).run(tier).metrics['gene']))")
    assert light.run("--tier", "0.3K", "--panel", "one gene.yaml", "--names", "exact", cwd=tmp_path) == SMALL
    assert "['blaKPC']" in (light.out / "0.3K/all/03_plasmid.ipynb").read_text()
    again = evalkit.load_study(yaml.safe_load((light.out / "0.3K/all/params.yaml").read_text())["study"])
    assert list(again.run("0.3K").metrics["gene"]) == ["blaKPC"]
    assert again.spec.settings.names == "exact"
    assert light.run("--tier", "0.3K") == SMALL
