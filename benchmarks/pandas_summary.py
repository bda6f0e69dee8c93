"""The baseline for `evalkit summary`: pandas, and scikit-learn's MCC for each gene and each ST.

Run as `python benchmarks/pandas_summary.py STUDY_FOLDER CALLS_FOLDER` on a simulated study. It computes no
intervals, tests or findings, so it does less than what it is compared with.
"""

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import matthews_corrcoef

# How the names of each gene's alleles begin.
FAMILIES = {name: name for name in ("blaSHV", "blaKPC", "blaCTX-M", "blaNDM", "qnrB")}
FAMILIES |= {"blaOXA-48-like": "blaOXA-(48|181|232)", "aac6-Ib-cr": "aac6"}


def main(study: Path, folder: Path) -> None:
    warnings.simplefilter("ignore")
    metadata = pd.read_csv(study / "metadata.tsv", sep="\t")
    metadata["sample_id"] = metadata["sample_id"].str.split(",").str[0]
    truth = pd.read_csv(study / "amrfinder_gt.tsv", sep="\t")
    truth = metadata.merge(truth, how="left", left_on="sample_accession", right_on="biosample").set_index("sample_id")
    truth["blaSHV"] = pd.read_csv(study / "kleborate_gt.tsv", sep="\t", index_col=0)["blaSHV"]
    calls = pd.read_csv(folder / "gene_calls.tsv", sep="\t", index_col=0)
    calls = calls.join(pd.read_csv(folder / "plasmid_gene_calls.tsv", sep="\t", index_col=0))
    for gene, prefix in FAMILIES.items():
        truth[gene] = truth.filter(regex=f"^{prefix}").sum(axis=1, min_count=1)
        copies = calls.filter(regex=f"^{prefix}").max(axis=1)
        rows = truth[[gene, "ST"]].join(copies[copies >= 0].rename("call"), how="inner").dropna(subset=gene)
        rows[[gene, "call"]] = rows[[gene, "call"]] >= (2 if gene == "blaSHV" else 1)
        print(gene, f"{matthews_corrcoef(rows[gene], rows['call']):.2f}", len(rows))
        for st, group in rows.groupby("ST"):
            print(" ", st, f"{matthews_corrcoef(group[gene], group['call']):.2f}", len(group))
    segments = pd.read_parquet(folder / "segments.parquet").sort_values(["sample_id", "chrom", "x0"])
    changes = segments.groupby(["sample_id", "chrom"])["cn"].diff().fillna(0) != 0
    print(changes.groupby(segments["sample_id"]).sum().quantile([0.1, 0.25, 0.5, 0.75, 0.9]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
