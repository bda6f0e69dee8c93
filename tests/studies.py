"""Small studies for the scoring tests, written as files so that every test goes through the readers."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import evalkit

SHV = {"side": "chromosomal", "mode": "amp", "truth_from": "kleborate", "threshold": 1.75}
KPC = {"side": "plasmid", "mode": "presence", "call_columns": ["kpc", "kpc-*"], "threshold": 0.2}
CHROMOSOMAL, PLASMID = "calls/gene_calls.tsv", "calls/plasmid_gene_calls.tsv"
OPTIONAL_TRUTH = {"kleborate": "kleborate.tsv", "copy_number": "measured.tsv"}


def write(path: Path, table: str | pd.DataFrame) -> None:
    """In text, `|` ends a row, a space ends a cell, and `.` is a blank."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(table, str):
        rows = (["" if cell == "." else cell for cell in row.split()] for row in table.split("|"))
        path.write_text("".join("\t".join(row) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="\t", index=False)


def build(folder: Path, files: dict, genes: dict | None = None, **keys) -> evalkit.Study:
    """A study over `files`, which are known by their names. `keys` go into the study file."""
    for name, table in files.items():
        write(folder / name, table)
    study = {
        "panel": "panel.yaml",
        "truth": {"amrfinder": "truth.tsv"} | {key: name for key, name in OPTIONAL_TRUTH.items() if name in files},
        "metadata": [name for name in files if name.startswith("meta")],
        "tiers": {"T": {"calls": "calls"}},
    }
    (folder / "panel.yaml").write_text(yaml.safe_dump({"genes": genes or {"shv": SHV, "kpc": KPC}}, sort_keys=False))
    (folder / "study.yaml").write_text(yaml.safe_dump(study | keys, sort_keys=False))
    return evalkit.load_study(folder / "study.yaml")


def isolates(n: int = 400, *, sts: int = 20, seed: int = 0) -> pd.DataFrame:
    """A cohort with perfect calls, clean signals and STs of equal size, for a test to spoil."""
    rng = np.random.default_rng(seed)
    shv, kpc = 1 + (rng.random(n) < 0.3), 1 * (rng.random(n) < 0.5)
    return pd.DataFrame(
        {
            "sample_id": [f"R{i:04}" for i in range(n)],
            "ST": [f"ST{1 + i % sts}" for i in range(n)],
            "species": rng.choice(["Klebsiella pneumoniae", "Klebsiella variicola"], n),
            "true_shv": shv * 1.0,
            "shv": shv * 1.0,
            "crr_shv": shv * rng.uniform(0.9, 1.1, n),
            "true_kpc": kpc * 1.0,
            "kpc": kpc * 1.0,
            "pcn_kpc": kpc * rng.uniform(0.5, 4, n),
        }
    )


def noisy(n: int = 400, *, sts: int = 20, seed: int = 0) -> pd.DataFrame:
    """`isolates` with errors, tied signals, and gaps in every column but the key."""
    rows, rng = isolates(n, sts=sts, seed=seed), np.random.default_rng(seed + 1000)
    rows["crr_shv"] = (rows["crr_shv"] + rng.normal(0, 0.4, n)).clip(0).round(1)
    rows["pcn_kpc"] = (rows["pcn_kpc"] + rng.normal(0, 0.5, n)).clip(0).round(1)
    rows["shv"], rows["kpc"] = rows["crr_shv"].round(), np.ceil(rows["pcn_kpc"] - 0.3).abs()
    for column in rows.columns[1:]:
        rows[column] = rows[column].mask(rng.random(n) < 0.08)
    return rows


def call_files(rows: pd.DataFrame, folder: str = "calls") -> dict:
    return {
        f"{folder}/gene_calls.tsv": rows.filter(["sample_id", "shv", "crr_shv"]),
        f"{folder}/plasmid_gene_calls.tsv": rows.filter(regex="^(sample_id|kpc|pcn_)"),
    }


def files_of(rows: pd.DataFrame) -> dict:
    """The input files for a table like `isolates`. Columns `measured_<gene>` become measured copies."""
    files = call_files(rows) | {"meta.tsv": rows[["sample_id", "ST", "species"]]}
    for name, prefix in (("truth.tsv", "true_"), ("measured.tsv", "measured_")):
        table = rows.filter(regex=f"^(sample_id|{prefix})")
        if table.shape[1] > 1:
            files[name] = table.set_axis(table.columns.str.removeprefix(prefix), axis=1)
    return files


def run_of(folder: Path, rows: pd.DataFrame, genes: dict | None = None, **keys) -> evalkit.Run:
    return build(folder, files_of(rows), genes, **keys).run("T")


def row_of(table: pd.DataFrame, gene: str = "kpc", **where) -> pd.Series:
    """The one row of a table for a gene, and for the given values of other columns."""
    for column, value in {"gene": gene, **where}.items():
        table = table[table[column] == value]
    assert len(table) == 1
    return table.iloc[0]


def cells(row: pd.Series) -> list[int]:
    return row[["tp", "fp", "fn", "tn"]].tolist()


def by_sample(run: evalkit.Run, what: str, gene: str = "kpc") -> dict:
    """Each sample's `truth`, `call` or `signal`, None being missing."""
    records = run.records[run.records["gene"] == gene]
    values = records[
        {"truth": "true_event", "call": "called_event", "true_copies": "truth", "called_copies": "call"}.get(what, what)
    ]
    return {s: None if np.isnan(v) else v for s, v in zip(records["sample_id"], values, strict=True)}


def flow_of(run: evalkit.Run) -> dict[str, int]:
    return dict(zip(run.flow["step"], run.flow["n"], strict=True))


def findings_of(result: evalkit.Run | evalkit.Study) -> dict[str, str]:
    return dict(zip(result.findings["kind"], result.findings["text"], strict=True))
