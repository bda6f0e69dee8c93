"""Study, panel and CNVRock config files."""

import pytest

from evalkit import InputError
from evalkit.inputs.panel import read_panel
from evalkit.inputs.study_file import one_tier_study, read_study
from tests.inputs.builders import command, write

TRUTH = "truth: {amrfinder: truth.tsv}\n"
STUDY = TRUTH + "tiers:\n  5K: {calls: calls}\n"
CONFIG = "out_dir: run\nkpsc_gt_path: gt.tsv\neval_min_group_n: 3\nhmm_n_states: 6\nlayers: [1, {a: 2}]\n"


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
def test_names_stay_text(tmp_path, encoding):
    names = ["5e3", "010", "no", "1.10", "null", "São"]
    content = f"title: 2024-01-01\n{TRUTH}tiers:\n" + "".join(f"  {name}: {{calls: 010}}\n" for name in names)
    file = read_study(write(tmp_path / "study.yaml", content.encode(encoding))).file
    assert (file.title, list(file.tiers), file.tiers["no"].calls[0].name) == ("2024-01-01", names, "010")


def test_paths_are_relative_to_the_file_that_holds_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "study"
    write(folder / "genes.yaml", "genes: {mgrB: {side: chromosomal, mode: del}}")
    write(folder / "study.yaml", STUDY + "panel: genes.yaml\nmetadata: ~old copy.tsv\n")
    run = read_study(folder.relative_to(tmp_path) / "study.yaml").run("5K")
    assert (run.calls, run.sources.truth.amrfinder) == (folder / "calls", folder / "truth.tsv")
    assert (run.sources.metadata, run.sources.panel[0].name) == ((folder / "~old copy.tsv",), "mgrB")


def test_a_holdout_with_its_own_calls_runs_on_those_tiers_only(tmp_path):
    holdouts = "holdouts:\n  a: {samples: a.txt}\n  b: {calls: {10K: apart}, truth: {kleborate: k.tsv}}\n"
    spec = read_study(write(tmp_path / "study.yaml", STUDY + "  10K: {calls: more}\n" + holdouts))
    assert [(run.tier, run.cohort, run.calls.name) for run in spec.runs()] == [
        ("5K", "all", "calls"),
        ("5K", "a", "calls"),
        ("10K", "all", "more"),
        ("10K", "a", "more"),
        ("10K", "b", "apart"),
    ]
    assert spec.run("10K", "b").sources.truth.amrfinder is None
    with pytest.raises(InputError, match="no tier '10k'; did you mean '10K'"):
        spec.run("10k")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (STUDY + "metdata: m.tsv", "line 4 (metdata): unknown key 'metdata'; did you mean 'metadata'?"),
        (
            STUDY + "  10K: {calls: c, trainig: t}",
            "line 4 (tiers.10K.trainig): unknown key 'trainig'; did you mean 'tr",
        ),
        (STUDY + "  10K:\n", "line 4 (tiers.10K): the key 'calls' is required"),
        (STUDY + "  5K: {calls: other}", "line 4: '5K' is given twice"),
        (STUDY + "  5k: {calls: other}", "the tier name '5k' is taken"),
        (STUDY + "seed: soon", "line 4 (seed): Input should be a valid integer"),
        (STUDY + "min_group_n: 0", "found '0'"),
        (STUDY + "panel: kpcs", "did you mean 'kpsc'?"),
        (STUDY + "holdouts: {all: {samples: a}}", "the cohort name 'all' is taken"),
        (STUDY + "holdouts:\n  a:\n", "a holdout needs 'samples', 'calls' or both"),
        (STUDY + "holdouts: {a: {calls: {5KB: c}}}", "unknown tier '5KB'; did you mean '5K'?"),
        ("truth: {samples: s}\ntiers: {a: {calls: c}}", "line 1 (truth): the key 'amrfinder' (or 'kleborate')"),
        (STUDY + "\tseed: 1", "line 4: not valid YAML"),
        ("title: &loop [*loop]", "nests without end"),
        ("", "expected a YAML file"),
    ],
)
def test_a_bad_study_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError) as error:
        read_study(write(tmp_path / "study.yaml", content))
    assert message in str(error.value)


@pytest.mark.parametrize("limit", ["MAX_YAML_BYTES", "MAX_YAML_VALUES"])
def test_yaml_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"evalkit.inputs.yaml_file.{limit}", 100)
    content = "a: &a [x, x, x, x, x]\nb: &b [*a, *a, *a, *a, *a]\nc: [*b, *b, *b, *b, *b]\n" + "#" * 50
    with pytest.raises(InputError, match="at most 100 "):
        read_study(write(tmp_path / "study.yaml", content))


def test_panel_defaults(tmp_path):
    content = "genes:\n  qnrB1: {side: plasmid, mode: presence}\n  mgrB: {side: chromosomal, mode: del}\n"
    mgrb, qnrb = read_panel(write(tmp_path / "panel.yaml", content))
    assert (mgrb.truth_columns, mgrb.call_columns, mgrb.mode) == (("mgrB",), ("mgrB",), "del")
    assert qnrb.call_columns == ("qnrB1",)
    assert qnrb.takes("qnrB19")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("x: {side: plasmid}", "the key 'mode' is required"),
        ("x: {side: plasmid, mode: gain}", "'amp', 'presence' or 'del'; found 'gain'"),
        ("x: {side: plasmid, mode: amp, call_column: y}", "did you mean 'call_columns'"),
        ("x: {side: plasmid, mode: amp, call_threshold: nan}", "finite number"),
        ("species: {side: plasmid, mode: amp}", "'species' cannot be the name of a gene"),
    ],
)
def test_a_bad_panel_is_explained(tmp_path, entry, message):
    with pytest.raises(InputError, match=f"panel.yaml, line 2 .*{message}"):
        read_panel(write(tmp_path / "panel.yaml", f"genes:\n  {entry}"))


@pytest.mark.parametrize("key", ["cnv_eval_holdout_tsv", "eval_holdout_ids_path"])
def test_a_config_names_its_holdout_under_either_key(tmp_path, key):
    run = read_study(write(tmp_path / "config.yaml", f"{CONFIG}{key}: held.txt")).runs()[-1]
    assert (run.calls, run.samples, run.settings.min_group_n) == (tmp_path / "run", tmp_path / "held.txt", 3)


def test_options_override_a_config(tmp_path):
    config = write(tmp_path / "config.yaml", CONFIG + "cnv_eval_holdout_tsv: a\neval_holdout_ids_path: b\n")
    with pytest.raises(InputError, match="names another holdout"):
        one_tier_study(config)
    options = {"holdout": tmp_path / "c", "amrfinder": tmp_path / "new.tsv", "min_group_n": 5, "calls": None}
    run = one_tier_study(config, **options).runs()[-1]
    assert (run.samples.name, run.sources.truth.amrfinder.name, run.calls.name) == ("c", "new.tsv", "run")
    assert run.settings.min_group_n == 5


def test_a_configs_family_map_adds_members(tmp_path):
    write(tmp_path / "run/plasmid_gene_calls.tsv", "sample_id\tblaOXA-48\tpOXA\nS1\t0\t1\nS2\t0\t0\n")
    write(tmp_path / "gt.tsv", "sample_id\tblaOXA-48-like\nS1\t1\nS2\t0\n")
    write(tmp_path / "families.tsv", "family\tmembers\nblaOXA-48-like\tblaOXA-48,pOXA\n")
    for extra, discordant in (("", 1), ("plasmid_family_map_path: families.tsv", 0)):
        out = tmp_path / f"out{discordant}"
        command("summary", write(tmp_path / "config.yaml", CONFIG + extra), "--out", out)
        assert next(out.rglob("discordant.tsv")).read_text().count("S1\tblaOXA-48") == discordant
