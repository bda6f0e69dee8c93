"""The manual's recipes for a cluster."""

import subprocess
import sys

import pytest

from evalkit.inputs.study_file import read_study
from tests.test_docs import examples


@pytest.mark.parametrize("printed", ["17", "17;cluster"])
def test_the_last_slurm_job_waits_for_the_ids_alone(printed):
    (recipe,) = [text for text in examples("docs/running.md", "sh") if "sbatch" in text]
    sbatch = f'sbatch() {{ if [ "$1" = --parsable ]; then echo "{printed}"; else echo "$2"; fi; }}\n'
    assert subprocess.check_output(["sh", "-c", sbatch + recipe], text=True) == "afterok:17:17:17:17\n"


def test_snakemake_names_the_tiers_as_evalkit_does(example):
    example.write_text(example.read_text().replace("0.3K", "010").replace("0.6K", "1.50"))
    (snakefile,) = examples("docs/running.md", "snakemake")
    before_the_rules = snakefile.partition("\nrule ")[0]
    printed = subprocess.check_output([sys.executable, "-c", f"{before_the_rules}\nprint(*TIERS)"], cwd=example.parent)
    assert printed.decode().split() == list(read_study(example).file.tiers) == ["010", "1.50"]
