"""`evaluation.txt`, the TSV files, and the manual's list of metrics."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd

from evalkit.report.display import to_tsv
from tests.studies import CHROMOSOMAL, PLASMID, build, files_of, isolates, noisy

RULE = "-" * 64
FILES = {
    CHROMOSOMAL: "sample_id shv crr_shv | R1 2 2 | R2 1 0.9 | R3 1 1.1 | R4 -1 0.5",
    PLASMID: "sample_id kpc pcn_kpc | R1 0 0 | R2 0 0 | R3 0 0.1 | R4 0 0",
    "truth.tsv": "sample_id shv kpc | R1 2 0 | R2 1 0 | R3 2 0 | R4 1 .",
    "meta.tsv": "sample_id species ST | R1 Klebsiella_variicola 100 | R2 . 100 | R3 . 20 | R4 . 3",
    "calls/segments.tsv": "sample_id chrom x0 cn | R1 c 0 1 | R1 c 9 2 | R2 c 0 1 | R3 c 0 3",
}
FIXED = f"""
OVERALL
{RULE}
Gene         Mode        MCC   FNR   PPV  call_rate   n_eval
{RULE}
shv          amp        0.50  0.50  1.00       0.75        3
kpc          presence    N/A   N/A   N/A       1.00        3

MISSINGNESS
{RULE}
Gene            gt_miss  pred_miss    delta
{RULE}
shv                0.00       0.25     0.25
kpc                0.25       0.00     0.00

CRR/PCN BY LABEL
  (by predicted label; n counts the samples with a signal)
{RULE}
  label             n    p10   p25   p50   p75   p90
  — shv  (amp)  [CRR]
  failed            1   0.50  0.50  0.50  0.50  0.50
  pred_normal       2   0.92  0.95  1.00  1.05  1.08
  pred_event        1   2.00  2.00  2.00  2.00  2.00
  — kpc  (presence)  [PCN]
  failed            0    N/A   N/A   N/A   N/A   N/A
"""


def blocks(text):
    return {block.splitlines()[0]: block.splitlines()[1:] for block in text.split("\n\n")}


def test_layout(tmp_path):
    text = build(tmp_path, FILES, min_group_n=1).run("T").summary()
    assert FIXED in text
    found = blocks(text)
    assert list(found)[2:] == [
        *("FINDINGS", "OVERALL", "MISSINGNESS", "CRR/PCN BY LABEL", "CRR/PCN BY CALL OUTCOME"),
        *(f"BY {group} — {gene}" for group in ("SPECIES", "SEQUENCE TYPE") for gene in ("shv", "kpc")),
        *("SEGMENT DIAGNOSTICS", "SAMPLE FLOW", "INPUTS", "INTERVALS", "NO-CALLS"),
    ]
    outcomes = [line.split()[:3] for line in found["CRR/PCN BY CALL OUTCOME"][4:8]]
    assert outcomes == [["TN", "1", "0.90"], ["FP", "0", "N/A"], ["FN", "1", "1.10"], ["TP", "1", "2.00"]]
    assert [line.split() for line in found["BY SEQUENCE TYPE — shv"][3:]] == [
        ["ST20", "N/A", "1.00", "N/A", "1"],
        ["ST100", "1.00", "0.00", "1.00", "2"],
    ]
    assert found["SEGMENT DIAGNOSTICS"][1] == "callability  0.667"
    larger = blocks(build(tmp_path, FILES, min_group_n=2).run("T").summary())
    assert [line.split()[0] for line in larger["BY SEQUENCE TYPE — shv"][3:]] == ["ST100"]


def test_blocks_without_data_are_left_out(tmp_path):
    text = build(tmp_path, {name: FILES[name] for name in (PLASMID, "truth.tsv")}).run("T").summary()
    assert not re.search("BY SPECIES|BY SEQUENCE TYPE|SEGMENT", text)
    assert "shv          amp         N/A   N/A   N/A" in text


def test_shuffled_rows_in_another_folder_give_the_same_bytes(tmp_path):
    files, outputs = files_of(noisy(300)), []
    for seed in (1, 2):
        folder = tmp_path / str(seed)
        run = build(folder, {name: t.sample(frac=1, random_state=seed) for name, t in files.items()}).run("T")
        run.save(folder / "out")
        written = {path.name: path.read_bytes() for path in (folder / "out").glob("[et]*/*.tsv")}
        outputs.append((written, (folder / "out" / "evaluation.txt").read_bytes(), to_tsv(run.calibration)))
    assert {"metrics.tsv", "by_st.tsv", "discordant.tsv", "flow.tsv", "findings.tsv"} <= set(outputs[0][0])
    assert outputs[0] == outputs[1]


def test_tsv_numbers():
    table = pd.DataFrame({"x": [-0.5, 0.1 + 0.2, np.nan], "n": [-3, 0, 120000], "flag": [True, False, None]})
    assert to_tsv(table) == "x\tn\tflag\n-0.5\t-3\ttrue\n0.30000000000000004\t0\tfalse\n\t120000\t\n"
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-100, 100)
    assert [float(line) for line in to_tsv(pd.DataFrame({"x": values})).split()[1:]] == values.tolist()
    assert to_tsv(table[:0]) == "x\tn\tflag\n"


def test_tsv_text_is_never_a_formula():
    texts = ["=1+1", "+a", "-a", "@a", " =a", "a=b", 'say "a"', "a\tb\nc", None]
    written = to_tsv(pd.DataFrame({"=h": texts, "group": pd.Categorical(texts)}))
    table = pd.read_csv(io.StringIO(written), sep="\t", keep_default_na=False)
    expected = ["'=1+1", "'+a", "'-a", "'@a", "' =a", "a=b", 'say "a"', "a b c", ""]
    assert table["'=h"].tolist() == table["group"].tolist() == expected


def test_a_summary_loads_no_plotting_or_notebook_code(tmp_path):
    build(tmp_path, files_of(isolates(100)))
    # A fresh interpreter, since other tests have loaded these into this one.
    code = (
        "import sys, evalkit, evalkit.cli\n"
        "options = '--calls calls --truth truth.tsv --metadata meta.tsv --panel panel.yaml --out out'\n"
        "evalkit.cli.main(['summary', *options.split()], standalone_mode=False)\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    loaded = {name.split(".")[0] for name in done.stderr.decode().split()}
    assert b"OVERALL" in done.stdout and "pandas" in loaded
    heavy = "matplotlib|seaborn|sklearn|IPython|ipykernel|jupyter|papermill|nbformat|nbconvert|nbclient"
    assert not [name for name in loaded if re.match(heavy, name)]
