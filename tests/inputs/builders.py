"""Small input files, and short ways to read them."""

import io
from pathlib import Path

import pandas as pd
from click.testing import CliRunner, Result

from evalkit.cli import main
from evalkit.inputs.genotypes import read_genotypes
from evalkit.inputs.kleborate import DRUG_CLASSES
from evalkit.inputs.panel import panel_path, read_panel

PANEL = read_panel(panel_path("kpsc", Path()))
GENES = [gene.name for gene in PANEL]
HIT = {
    "Protein id": "NA",
    "Contig id": "contig1",
    "Start": 101,
    "Stop": 961,
    "Element symbol": "fosA",
    "Element name": "a protein",
    "Type": "AMR",
    "Subtype": "AMR",
    "Method": "ALLELEX",
}
BLA_COLUMNS = ["Bla_chr", *(f"Bla_{kind}acquired" for kind in ("", "inhR_", "ESBL_", "ESBL_inhR_", "Carb_"))]
ASSEMBLY = {"species": "Klebsiella pneumoniae", "ST": "ST258"} | dict.fromkeys(
    [*BLA_COLUMNS, "AGly_acquired", "Flq_acquired", "truncated_resistance_hits", "spurious_resistance_hits"], "-"
)
# The columns without which Kleborate's output cannot count a gene of the user's.
OTHER_CLASSES = {f"{drug}_acquired": "-" for drug in DRUG_CLASSES if f"{drug}_acquired" not in ASSEMBLY}


def hit(symbol: str, sample: str | None = None, **cells: object) -> dict:
    """A row of AMRFinderPlus output. `contig_id` stands for the column `Contig id`, and so on."""
    others = {name.replace("_", " ").capitalize(): value for name, value in cells.items()}
    return ({} if sample is None else {"Name": sample}) | HIT | {"Element symbol": symbol} | others


def assembly(strain: str, **cells: str) -> dict:
    """A row of Kleborate output."""
    return {"strain": strain} | ASSEMBLY | cells


def grid(rows: list[dict]) -> list[list[str]]:
    return [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]


def tsv(rows: list[dict]) -> str:
    return "".join("\t".join(row) + "\n" for row in grid(rows))


NO_HITS = "\t".join(HIT) + "\n"


def write(path: Path, content: str | bytes | list[dict]) -> Path:
    content = tsv(content) if isinstance(content, list) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def by_sample(rows: pd.DataFrame, columns: list[str]) -> dict[str, list]:
    """Each sample's values, None being missing."""
    values = rows.reindex(columns=columns).astype(object)
    values = values.where(values.notna(), None)
    assert rows["sample_id"].is_unique
    return dict(zip(rows["sample_id"], values.to_numpy().tolist(), strict=True))


def copies_of(gene: str, path: Path, **options: object) -> dict[str, float | None]:
    rows = read_genotypes((path,), PANEL, **options).rows
    return {sample: count for sample, (count,) in by_sample(rows, [gene]).items()}


def command(*arguments: object) -> Result:
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def converted(*arguments: object) -> pd.DataFrame:
    """What `evalkit convert` prints, as text, by sample."""
    result = command("convert", *arguments)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), sep="\t", dtype=str, keep_default_na=False, index_col="sample_id")
