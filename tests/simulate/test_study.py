import pytest
from click.testing import CliRunner

import evalkit
from evalkit.bundled import EXAMPLE_STUDY
from evalkit.cli import main
from evalkit.simulate.study import Simulation, write_study

# CNVRock's published TP, FP, FN and TN at 10K.
PUBLISHED = {
    "blaKPC": (846, 3, 19, 5367),
    "blaCTX-M": (2326, 608, 398, 2903),
    "blaNDM": (859, 471, 4, 4901),
    "aac6-Ib-cr": (1714, 424, 15, 4082),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return evalkit.load_study(write_study(tmp_path_factory.mktemp("simulated"), [5000, 10000], seed=3))


def test_it_looks_like_the_published_run(study):
    run = study.run("10K")
    metrics = run.metrics.set_index("gene")
    for gene, cells in PUBLISHED.items():
        shares = metrics.loc[gene, ["tp", "fp", "fn", "tn"]] / metrics.loc[gene, "n_eval"]
        assert list(shares) == pytest.approx([cell / sum(cells) for cell in cells], abs=0.015)
    shv = metrics.loc["blaSHV"]
    assert shv["call_rate"] == pytest.approx(0.94, abs=0.01)
    assert study.run("5K").metrics["call_rate"][0] == pytest.approx(0.44, abs=0.03)
    assert shv["n_events"] / shv["n_truth"] == pytest.approx(0.03, abs=0.01)
    normal = run.chromosomal.signal_percentiles.set_index("group").loc["pred_normal", "p50"]
    assert normal == pytest.approx(0.84, abs=0.02)
    assert study.run("5K").samples["st"].nunique() == pytest.approx(1400, abs=100)
    assert run.samples["later_run"].any()


def test_the_tiers_are_nested_and_the_planted_clone_is_flagged(study):
    assert study.tiers[["n_training", "n_not_in_next"]].fillna(-1).to_numpy().tolist() == [[5000, 0], [10000, -1]]
    assert len(study.lead.samples) == 5000
    assert tuple(study.lead.flagged.loc[0, ["st", "gene", "error"]]) == ("ST307", "blaCTX-M", "miss")


def test_the_seed_decides_every_byte():
    assert Simulation([60], seed=1).files() == Simulation([60], seed=1).files() != Simulation([60], seed=2).files()


def test_it_will_not_replace_a_users_study(tmp_path):
    (tmp_path / "study.yaml").write_text("mine")
    assert CliRunner().invoke(main, ["simulate", str(tmp_path), "--tiers", "60"]).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_example_is_what_the_simulator_writes():
    """To renew it: `evalkit simulate DIR --tiers 300,600`, and copy DIR's visible files to assets/example."""
    folder = EXAMPLE_STUDY.parent
    files = Simulation([300, 600]).files()
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} == set(files)
    for name, content in files.items():
        # A Parquet file holds the version of the library that wrote it.
        if isinstance(content, str):
            assert (folder / name).read_text("utf-8") == content, name


def test_every_folder_of_calls_is_marked_simulated():
    files = Simulation([60, 80]).files()
    folders = {name.rpartition("/")[0] for name in files if name.endswith("gene_calls.tsv")}
    assert len(folders) == 10
    assert all(f"{folder}/SIMULATED.txt" in files for folder in folders)
