"""A rerun says which headline scores moved."""

import os

from tests.runner.light import Light

SAVE = """pathlib.Path(out_dir, "tables").mkdir()
pathlib.Path(out_dir, "tables/metrics.tsv").write_text("gene\\tmcc\\tfnr\\tppv\\tcall_rate\\n" + {!r})"""


def test_a_rerun_ends_with_the_scores_that_moved_or_says_that_none_did(tmp_path):
    light = Light(tmp_path)
    light.edit(lambda study: study["tiers"].pop("0.6K"))
    light.notebook("01_ground_truth", SAVE.format("a\t0.5\t0.25\t\t1\nb\t0.9\t0.1\t1\t1\nleft\t1\t\t\t\n"))
    light.run()
    assert light.stdout == ""

    light.notebook("01_ground_truth", SAVE.format("a\t0.75\t0.25\t0.8\t1\nb\t0.9001\t0.1\t1\t1\n"))
    light.run()
    assert light.stdout.splitlines() == [
        "Headline scores that moved (old -> new):",
        "  0.3K, all, a: MCC 0.500 -> 0.750, PPV N/A -> 0.800",
        "  0.3K, all, left: MCC 1.000 -> N/A",
    ]

    before = light.files()
    assert light.run(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) == []
    assert light.stdout == "No headline score moved.\n"
    assert light.files() == before
    assert "evalkit.runner.changes" in light.stderr
    assert "pandas" not in light.stderr


def test_a_changed_call_moves_its_own_gene_alone(tmp_path):
    light = Light(tmp_path)
    light.notebook("01_ground_truth", "import evalkit\nevalkit.load_study(study).run(tier).save(out_dir)")
    light.run("--tier", "0.3K")
    calls = light.folder / "results/0.3k/gene_calls.tsv"
    calls.write_text(calls.read_text().replace("\t1\t", "\t2\t", 20))
    light.run("--tier", "0.3K")
    _, line = light.stdout.splitlines()
    assert line.startswith("  0.3K, all, blaSHV: MCC 0.")
