"""`evalkit compare`: its gate, its screen, and a series of experiments."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn import metrics as sk

from evalkit.cli import main
from evalkit.experiments import short_names
from evalkit.inputs import genotypes
from tests.analyses.test_comparisons import CARRIERS, NORMALS, ONE_CLONE, ROWS, calling
from tests.studies import KPC, SHV, call_files, files_of, row_of, write
from tests.studies import build as build_study

REAL = Path(__file__).parents[2] / "shared" / "data" / "cnvrock"
SCORING = ["--truth", "truth.tsv", "--metadata", "meta.tsv", "--panel", "panel.yaml"]


def saved(folder="out"):
    return {path.stem: pd.read_csv(path, sep="\t") for path in Path(folder, "tables").iterdir()}


@pytest.fixture
def command_line(tmp_path, monkeypatch):
    """Compare two tables of calls through the command."""
    monkeypatch.chdir(tmp_path)
    build_study(tmp_path, files_of(ROWS), {"shv": SHV, "kpc": KPC})

    def compare(a, b, *options, status=0):
        for name, table in (call_files(a, "a") | call_files(b, "b")).items():
            write(tmp_path / name, table)
        result = CliRunner().invoke(main, ["compare", "a", "b", *SCORING, *options])
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return compare


def test_the_gate_catches_new_misses_in_one_st(command_line, tmp_path):
    screen = command_line(ROWS, calling(ONE_CLONE), "--fail-on", "misses", "--out", "out", status=3)
    assert f"40 of 40 in {ROWS.loc[ONE_CLONE[0], 'ST']}" in screen
    assert "FAILED: kpc has more misses" in screen
    tables = saved()
    assert row_of(tables["comparisons"])["fnr_diff_p"] > 0.05
    assert row_of(tables["gate"], error="misses")["p"] == pytest.approx(
        stats.binomtest(40, 40, alternative="greater").pvalue
    )
    changed = tables["changed"]
    assert changed["sample_id"].tolist() == ROWS.loc[ONE_CLONE, "sample_id"].tolist()
    assert set(zip(changed["gene"], changed["outcome_a"], changed["outcome_b"], strict=True)) == {("kpc", "TP", "FN")}


def test_errors_that_both_runs_make_do_not_explain_the_new_ones(command_line):
    other_clone = CARRIERS[ROWS.loc[CARRIERS, "ST"] == "ST1"]
    new = ONE_CLONE[:10]
    screen = command_line(calling(other_clone), calling([*other_clone, *new]))
    assert f"10 of 10 in {ROWS.loc[new[0], 'ST']}" in screen and "ST1" not in screen


def test_the_test_is_printed_but_fails_only_for_a_gated_error(command_line):
    assert "on these very samples: kpc has more misses (40 new, 0 fixed)" in command_line(ROWS, calling(ONE_CLONE))
    assert "passed" in command_line(ROWS, calling(ONE_CLONE), "--fail-on", "false-calls")
    command_line(ROWS, calling(false=NORMALS[:12]), "--fail-on", "misses", "--fail-on", "false-calls", status=3)


def test_the_gate_counts_a_no_call_as_wrong(command_line):
    screen = command_line(ROWS, calling(uncalled=CARRIERS[:60]), "--fail-on", "misses", status=3)
    assert "60 of 60 are no-calls" in screen
    assert "kpc has more no-calls" in screen
    assert "call rate falls from 1.000 to 0.970 for kpc" in screen


@pytest.mark.parametrize(
    "b", [ROWS.assign(kpc=-1), ROWS.drop(columns=["kpc", "pcn_kpc"])], ids=["no calls", "no column"]
)
def test_the_gate_fails_for_a_gene_that_is_no_longer_called(command_line, b):
    screen = command_line(ROWS, b, "--fail-on", "false-calls", status=3)
    assert "kpc is no longer scored" in screen
    assert "1 unchanged and 1 not judged" in screen
    command_line(b, ROWS, "--fail-on", "false-calls")


def test_the_gate_passes_an_equally_good_model(command_line):
    assert "passed" in command_line(calling(CARRIERS[:30]), calling(CARRIERS[30:63]), "--fail-on", "misses")


def test_the_gate_never_passes_with_nothing_to_compare(command_line):
    normal = ROWS[(ROWS["true_kpc"] == 0) & (ROWS["true_shv"] == 1)]
    assert "nothing to compare" in command_line(ROWS, normal, "--fail-on", "misses", "--shared-only", status=2)
    assert "no sample in common" in command_line(ROWS[:900], ROWS[900:], "--fail-on", "misses", status=2)


def test_a_sample_that_b_lacks_is_a_no_call_unless_only_the_shared_are_wanted(command_line):
    screen = command_line(ROWS, ROWS[:100], "--fail-on", "misses", "--out", "out", status=3)
    assert "B lacks 1,900 of A's 2,000 samples. They count as no-calls" in screen
    assert row_of(saved()["gate"], error="misses")["introduced"] == ROWS["true_kpc"][100:].sum()
    assert row_of(saved()["comparisons"])["n"] == 100
    way_on = re.search(r"shared samples alone, add (\S+)\.", screen)[1]
    assert "passed. B lacks 1,900 of A's 2,000 samples" in command_line(ROWS, ROWS[:100], "--fail-on", "misses", way_on)


def test_samples_that_only_b_holds_do_not_offset_its_new_errors(command_line):
    command_line(ROWS[:1000], calling(CARRIERS[:12]), "--fail-on", "misses", status=3)


@pytest.mark.parametrize(("n_carriers", "n_found", "status"), [(2, 0, 0), (3, 0, 3), (4, 1, 0)])
def test_the_gate_fails_for_a_small_class_that_b_gets_none_of(command_line, n_carriers, n_found, status):
    a = ROWS.drop(CARRIERS[n_carriers:])
    b = calling(CARRIERS[n_found:n_carriers], rows=a)
    screen = command_line(a, b, "--fail-on", "misses", status=status)
    assert ("B gets none right, and A gets 3" in screen) == bool(status)
    command_line(a, b, "--fail-on", "false-calls")


def test_no_calls_are_a_kind_of_error(command_line):
    b = calling(uncalled=NORMALS[:30])
    assert "kpc has more no-calls (30 new, 0 fixed)" in command_line(ROWS, b, "--fail-on", "no-calls", status=3)
    command_line(ROWS, b, "--fail-on", "misses")
    command_line(ROWS, calling(false=NORMALS[:30]), "--fail-on", "no-calls")


def test_a_recovered_no_call_is_no_error_fixed_but_weighs_against_a_new_one(command_line):
    a, b = calling(false=NORMALS[:5], uncalled=NORMALS[5:45]), calling(uncalled=NORMALS[45:87])
    command_line(a, b, "--fail-on", "false-calls", "--fail-on", "no-calls", "--out", "out")
    false_calls, no_calls = (row_of(saved()["gate"], error=error) for error in ("false_calls", "no_calls"))
    assert [false_calls["fixed"], no_calls["fixed"], no_calls["introduced"]] == [5, 40, 42]
    assert false_calls["p"] == pytest.approx(stats.binomtest(42, 87, alternative="greater").pvalue)


def test_the_screen_opens_with_the_verdicts_and_shows_serious_findings(command_line):
    screen = command_line(ROWS.assign(kpc=0), ROWS.assign(shv=ROWS["shv"].mask(ROWS["true_shv"] == 1, -1)))
    assert "AGAINST A Of 2 genes in B: 1 better, 0 traded off, 0 worse, 0 unchanged and 1 changed in call" in screen
    assert f"- A: The caller never calls kpc ({len(CARRIERS):,} true events missed)" in screen


@pytest.fixture
def series(tmp_path, monkeypatch):
    """Compare any number of tables of calls, as the configs of experiments 0, 1, 2..."""
    monkeypatch.chdir(tmp_path)
    build_study(tmp_path, files_of(ROWS), {"shv": SHV, "kpc": KPC})

    def compare(experiments, *options, status=0):
        configs = [Path("experiments", str(number), "config.yaml") for number in range(len(experiments))]
        for config, rows in zip(configs, experiments, strict=True):
            for name, table in call_files(rows, config.parent / "results").items():
                write(tmp_path / name, table)
            config.write_text("out_dir: results\n")
        result = CliRunner().invoke(main, ["compare", *map(str, configs), *SCORING, "--out", "out", *options])
        assert result.exit_code == status, result.output
        return result.output

    return compare


def test_a_series_is_one_grid_and_one_table(series):
    experiments = [calling(CARRIERS[:n]) for n in (80, 0, 300, 80, 81, 82, 83, 84, 85)] + [calling(CARRIERS[:80])[500:]]
    screen = series(experiments, "--by", "species")
    tables = saved()
    scores = tables["experiments"].query("gene == 'kpc'")
    assert list(scores.columns) == ["experiment", "gene", "n_eval", "mcc", "fnr", "fpr", "ppv", "call_rate", "verdict"]
    assert scores["experiment"].tolist() == list(range(10))
    assert scores["mcc"].tolist() == pytest.approx([sk.matthews_corrcoef(r["true_kpc"], r["kpc"]) for r in experiments])
    assert scores["verdict"][:4].fillna("").tolist() == ["", "better", "worse", "identical"]
    assert tables["comparisons"].query("gene == 'kpc'")["n"].tolist() == [2000] * 8 + [1500]
    assert tables["changed"].groupby("experiment").size().loc[[1, 2]].tolist() == [80, 220]
    assert set(tables["by_species"]["tier_b"]) == set(tables["gate"]["experiment"]) == set(range(1, 10))

    assert max(map(len, screen.splitlines())) <= 120
    lines = re.findall(r"^kpc .*", screen, re.MULTILINE)
    cells = re.findall(r"(\d\.\d+) (\d\.\d+) ?([▲▼◆]?)", " ".join(lines))
    assert len(lines) == 2
    assert np.array(cells)[:, :2].astype(float) == pytest.approx(scores[["mcc", "fnr"]].to_numpy(), abs=0.0005)
    assert [mark for *_, mark in cells] == ["", "▲", "▼"] + [""] * 7


def test_long_names_are_shortened_on_the_screen_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_study(tmp_path, files_of(ROWS))
    names = [f"{'long_' * 12}{number}{'_name' * 12}" for number in range(3)]
    for name in names:
        shutil.copytree("calls", name)
    screen = CliRunner().invoke(main, ["compare", *names, *SCORING, "--out", "out"]).output
    assert max(map(len, screen.splitlines())) <= 120 and "_name (3)" in screen
    assert saved()["experiments"]["experiment"].unique().tolist() == names


def test_the_counts_of_a_series_add_up_to_its_genes(series):
    assert "Not judged" not in series([ROWS, ROWS, calling(CARRIERS[:80])])
    heading, *rows = series([ROWS, ROWS, ROWS.assign(kpc=-1)]).splitlines()[1:]
    counts = [[int(n) for n in row.split()[1:7]] for row in rows if row.startswith(("1 ", "2 "))][:2]
    assert "Not judged" in heading
    assert counts == [[0, 0, 0, 2, 0, 0], [0, 0, 0, 1, 1, 0]]


def test_a_series_reads_the_truth_once_and_no_segments(series, monkeypatch):
    read, read_counts = [], genotypes.read_counts
    monkeypatch.setattr(genotypes, "read_counts", lambda path, *a, **k: read.append(path) or read_counts(path, *a, **k))
    Path("experiments/1/results").mkdir(parents=True)
    Path("experiments/1/results/segments.parquet").write_text("not a table")
    series([calling(CARRIERS[:n]) for n in range(4)])
    assert [path.name for path in read] == ["truth.tsv"]


def test_one_adjustment_gates_every_pair(series):
    slightly_worse = calling(CARRIERS[:6])
    series([ROWS, slightly_worse], "--fail-on", "misses", status=3)
    series([ROWS, slightly_worse, ROWS], "--fail-on", "misses")
    assert row_of(saved()["gate"], experiment=1, error="misses")["p_holm"] == pytest.approx(4 / 2**6)
    screen = series([ROWS, ROWS, calling(ONE_CLONE)], "--fail-on", "misses", status=3)
    assert "FAILED for 2: kpc has more misses (40 new, 0 fixed)" in screen


def test_two_experiments_keep_the_columns_of_their_tables(series):
    series([ROWS, calling(ONE_CLONE)])
    tables = saved()
    assert (
        " ".join(tables["gate"]) == "gene error n fixed introduced p p_holm regressed gated new_errors note mostly_in"
    )
    assert " ".join(tables["changed"]) == "sample_id gene outcome_a outcome_b st"
    assert " ".join(tables["comparisons"]).startswith("cohort gene tier_a tier_b n n_lost mcc_a")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("e/33/config.yaml e/34/config.yaml best/calls", "33|34|calls"),
        ("r/a.tsv r/b.tsv.gz r/c.yaml", "a|b|c"),
        ("x/1/out x/2/out y/1/out", "x/1|2|y"),
        ("a.tsv a.csv", "a.tsv|a.csv"),
        ("same same other", "same (1)|same (2)|other"),
    ],
)
def test_an_experiment_is_named_by_what_tells_it_from_the_others(paths, names):
    assert short_names([Path("/", path) for path in paths.split()]) == names.split("|")


@pytest.mark.skipif(not REAL.is_dir(), reason="../shared/data is absent")
def test_two_real_runs_get_fair_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(REAL)
    scoring = ["--truth", "amrfinder_gt_expansion.tsv", "--metadata", "kpsc_expansion_subset_5k_meta.tsv"]
    screen = CliRunner().invoke(main, ["compare", "5k", "10k", *scoring, "--out", str(tmp_path)]).output
    assert "2 better, 2 traded off, 0 worse, 2 unchanged and 1 changed in call rate alone" in screen.splitlines()[1]
    assert re.search(r"^blaSHV .* 0.271 → 0.850 +call rate rises$", screen, re.MULTILINE)
    assert re.search(r"A: The caller never calls blaKPC .* blaCTX-M .* aac6-Ib-cr", " ".join(screen.split()))
    tables = saved(tmp_path)
    assert tables["gate"].query("gene == 'blaSHV' and fixed > 0")[["error", "fixed"]].to_numpy().tolist() == [
        ["no_calls", 62]
    ]
    assert (tables["comparisons"][["mcc_a", "mcc_diff_high"]].sum(axis=1) <= 1 + 1e-9).all()


def test_a_comparison_by_a_column(command_line, tmp_path):
    variicola = CARRIERS[ROWS.loc[CARRIERS, "species"] == "Klebsiella variicola"]
    screen = command_line(ROWS, calling(variicola[:100]), "--by", "species")
    assert "1 of 4 comparisons differ" in screen and "kpc Klebsiella variicola" in screen


def test_configs_need_one_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_study(tmp_path, files_of(ROWS) | {"other.tsv": files_of(ROWS[5:])["truth.tsv"]})
    for name, truth in (("a", "truth.tsv"), ("b", "other.tsv")):
        (tmp_path / f"{name}.yaml").write_text(f"out_dir: calls\nkpsc_gt_path: {truth}\n")

    def compare(*arguments):
        return CliRunner().invoke(main, ["compare", *arguments, "--panel", "panel.yaml"])

    refused = compare("a.yaml", "b.yaml")
    assert refused.exit_code == 2 and "--truth" in refused.output
    for arguments in (["a.yaml", "b.yaml", "--truth", "truth.tsv"], ["calls", "b.yaml"]):
        assert compare(*arguments).output.count("identical") == 2
    assert "give --truth" in compare("calls", "calls").output


def test_two_tools_that_name_genes_differently_lose_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.tsv", "sample_id dfrA12 | R1 1 | R2 0 | R3 0")
    write(tmp_path / "b.tsv", "sample_id dfrA dfrA12 | R1 1 1 | R2 1 0 | R3 0 0")
    result = CliRunner().invoke(main, ["compare", "a.tsv", "b.tsv", "--truth", "a.tsv", "--fail-on", "misses"])
    assert result.exit_code == 0, result.output
    assert "dfrA12" in result.output and "identical" in result.output
