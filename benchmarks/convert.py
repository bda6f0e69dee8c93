"""Measure `evalkit convert`, as a whole process, on a large concatenation of simulated AMRFinderPlus hits.

Run as `python benchmarks/convert.py [ROWS]` on Linux or macOS. Prints a Markdown table, and exits 1 if a goal
is missed or a count is wrong.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from timing import HEADING, Row, measure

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


def column_sums(table: str) -> Counter[str]:
    header, *rows = (line.split("\t")[1:] for line in table.splitlines())
    return Counter({gene: sum(int(row[column] or 0) for row in rows) for column, gene in enumerate(header)})


def main(rows: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        hits = Path(folder, "hits.tsv")
        expected, size = write_hits(hits, rows), hits.stat().st_size
        baseline = float(measure("-c", READ_CSV, hits).output)
        ours = measure("-m", "evalkit", "convert", hits)
    if column_sums(ours.output) != expected:
        sys.exit(f"convert counted {column_sums(ours.output)}, where the file holds {expected}")
    ratio = ours.seconds / baseline
    row = Row(
        f"`convert` of {rows:,} hits ({size / 1e9:.2g} GB), against `pandas.read_csv` of that file",
        f"{ratio:.1f} times as long ({ours.seconds:.3g} s against {baseline:.3g} s), {ours.peak_bytes / 1e9:.2g} GB",
        f"At most {MAX_TIME_RATIO:g} times, under {MAX_PEAK_BYTES / 1e9:g} GB",
        met=ratio <= MAX_TIME_RATIO and ours.peak_bytes < MAX_PEAK_BYTES,
    )
    print(HEADING, row, sep="\n")
    return 0 if row.met else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else ROWS))
