"""The alleles that a cohort's samples carry, in the panel or not."""

from evalkit.inputs.frames import read_frames
from evalkit.inputs.study_file import one_tier_study
from tests.inputs.builders import assembly, hit, write


def carried(**options):
    table = read_frames(one_tier_study(None, **options).runs()[-1]).alleles
    assert table["fragment"].equals(table["copies"] == 0)
    return sorted(map(tuple, table.drop(columns=["fragment", "signal"]).astype(object).fillna("").to_numpy()))


def test_a_table_of_counts_gives_its_gene_columns_under_the_run_that_counts(tmp_path):
    truth = "biosample\tblaKPC-2\tblaKPC-3\tsul1\tbatch\nB2\t0\t2\t\t1\nB1\t1\t0\tTRUE\t1\nB9\t1\t1\t1\t1\n"
    found = carried(
        calls=write(tmp_path / "calls.tsv", "sample_id\tblaKPC\nR1\t1\nR2\t0\nR3\t0\n"),
        amrfinder=write(tmp_path / "truth.tsv", truth),
        metadata=[write(tmp_path / "meta.tsv", "sample_id\tbiosample\nR1,R3\tB1\nR2\tB2\n")],
    )
    assert found == [
        ("R1", "calls", "blaKPC", "blaKPC", 1),
        ("R1", "truth", "", "sul1", 1),
        ("R1", "truth", "blaKPC", "blaKPC-2", 1),
        ("R2", "truth", "blaKPC", "blaKPC-3", 2),
    ]


def test_native_output_gives_fragments_and_other_genes_but_no_mutations(tmp_path):
    hits = [
        hit("blaKPC-2", "S1"),
        hit("blaKPC-2", "S1", contig_id="c2"),
        hit("blaKPC-2", "S1", contig_id="c3", method="PARTIALX"),
        *[hit("sul1", "S1", contig_id="c4")] * 2,
        hit("gyrA_S83I", "S1", subtype="POINT", method="POINTX"),
        hit("blaKPC", "S2", method="PARTIAL_CONTIG_ENDX"),
    ]
    calls = [
        assembly("S1", Bla_Carb_acquired="KPC-2^;KPC-2", AGly_acquired="rmtB*"),
        assembly("S2", truncated_resistance_hits="KPC-3*-60%"),
    ]
    found = carried(calls=write(tmp_path / "k.tsv", calls), amrfinder=write(tmp_path / "a.tsv", hits))
    assert found == [
        ("S1", "calls", "", "rmtB", 1),
        ("S1", "calls", "blaKPC", "KPC-2", 2),
        ("S1", "truth", "", "sul1", 1),
        ("S1", "truth", "blaKPC", "blaKPC-2", 2),
        ("S2", "calls", "blaKPC", "KPC-3", 0),
        ("S2", "truth", "blaKPC", "blaKPC", 0),
    ]
