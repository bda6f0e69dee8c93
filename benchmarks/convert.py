"""Measure `evalkit convert`, as a whole process, on a large concatenation of simulated AMRFinderPlus hits.

Run as `python benchmarks/convert.py [ROWS]` on Linux or macOS. Prints a Markdown table, and exits 1 if a goal
is missed or a count is wrong.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from timing import measure

SEED = 0
ROWS = 5_000_000
MAX_PEAK_BYTES = 10**9
MAX_TIME_RATIO = 2.0
HEADER = (
    "Name\tProtein id\tContig id\tStart\tStop\tStrand\tElement symbol\tElement name\tScope\tType\tSubtype\tClass\t"
    "Subclass\tMethod\tTarget length\tReference sequence length\t% Coverage of reference\t% Identity to reference\t"
    "Alignment length\tClosest reference accession\tClosest reference name\tHMM accession\tHMM description\n"
)
# The panel gene that each symbol counts towards. As in real Klebsiella, about one hit in six is among them.
PANEL_GENES = {
    "blaSHV-11": "blaSHV",
    "blaSHV": "blaSHV",
    "blaKPC-2": "blaKPC",
    "blaCTX-M-15": "blaCTX-M",
    "blaNDM-1": "blaNDM",
    "qnrB1": "qnrB1",
    "blaOXA-232": "blaOXA-48",
    "aac(6')-Ib-cr5": "aac6-Ib-cr",
}
SYMBOLS = [*PANEL_GENES, *(f"other{number}" for number in range(2000))]
WEIGHTS = [50] * len(PANEL_GENES) + [1] * 2000
# Timed from inside, so that pandas is not charged for starting up, where `convert` is.
READ_CSV = (
    "import sys, time, pandas; start = time.perf_counter(); "
    "pandas.read_csv(sys.argv[1], sep='\\t'); print(time.perf_counter() - start)"
)


def write_hits(path: Path, rows: int) -> Counter[str]:
    """Write about 20 hits a sample, each at a locus of its own, and return the whole copies of each gene."""
    random, copies = Random(SEED), Counter[str]()
    with path.open("w") as stream:
        stream.write(HEADER)
        for row, symbol in enumerate(random.choices(SYMBOLS, WEIGHTS, k=rows)):
            start, whole = random.randrange(1, 300_000), random.random() > 0.05
            if whole and symbol in PANEL_GENES:
                copies[PANEL_GENES[symbol]] += 1
            stream.write(
                f"SAMN{row // 20:08}\tNA\tSAMN{row // 20:08}.contig{row % 20:05}\t{start}\t{start + 857}\t+\t{symbol}\t"
                f"resistance protein {symbol}\tcore\tAMR\tAMR\tBETA-LACTAM\tCEPHALOSPORIN\t"
                f"{'ALLELEX' if whole else 'PARTIALX'}\t286\t286\t100.00\t99.65\t286\tWP_004176269.1\t"
                f"resistance protein {symbol}\tNA\tNA\n"
            )
    return copies


def column_sums(path: Path) -> Counter[str]:
    header, *rows = (line.split("\t")[1:] for line in path.read_text().splitlines())
    return Counter({gene: sum(int(row[column] or 0) for row in rows) for column, gene in enumerate(header)})


def main(rows: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        hits, output = Path(folder, "hits.tsv"), Path(folder, "output.txt")
        expected, size = write_hits(hits, rows), hits.stat().st_size
        measure(["-c", READ_CSV, str(hits)], output)
        baseline = float(output.read_text())
        seconds, peak = measure(["-m", "evalkit", "convert", str(hits)], output)
        if column_sums(output) != expected:
            sys.exit(f"convert counted {column_sums(output)}, where the file holds {expected}")
    ratio = seconds / baseline
    print(f"| `evalkit convert`, {rows:,} hits ({size / 10**6:,.0f} MB) | Measured | Goal |\n|---|---|---|")
    print(f"| Peak memory | {peak / 10**6:,.0f} MB | under {MAX_PEAK_BYTES / 10**6:,.0f} MB |")
    print(
        f"| Time, as a ratio to `pandas.read_csv` | {ratio:.2f} ({seconds:.1f} s against {baseline:.1f} s) "
        f"| at most {MAX_TIME_RATIO:g} |"
    )
    return int(peak >= MAX_PEAK_BYTES or ratio > MAX_TIME_RATIO)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else ROWS))
