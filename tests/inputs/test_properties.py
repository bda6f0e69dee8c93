"""Seeded random inputs, whose right counts are known from how they were made."""

from random import Random

import pandas as pd
import pytest

from evalkit import InputError, load_study
from tests.inputs.builders import assembly, command, hit, write

FAMILIES = {
    "blaKPC": ["blaKPC-2", "blaKPC-31"],
    "blaCTX-M": ["blaCTX-M", "blaCTX-M-15", "blaCTX-M-14"],
    "qnrB1": ["qnrB1", "qnrB19"],
    "blaOXA-48": ["blaOXA-48", "blaOXA-181", "blaOXA-244"],
    "aac6-Ib-cr": ["aac(6')-Ib-cr", "aac(6')-Ib-cr5"],
    "sul1": ["sul1"],
    "dfrA14": ["dfrA14"],
}
ALLELES = [allele for alleles in FAMILIES.values() for allele in alleles]
RESPELLINGS = [str, str.upper, str.lower, lambda name: name.removeprefix("bla"), lambda name: name.replace("-", "_")]


def scored(folder, calls, truth, keys=""):
    study = write(folder / "study.yaml", f"truth: {{amrfinder: {truth}}}\ntiers: {{T: {{calls: {calls}}}}}\n{keys}")
    return load_study(study).run().metrics.set_index("gene")


def alleles_table(random, columns, values=(0, 0, 0, 1, 2), n=30):
    return pd.DataFrame(
        {name: random.choices(values, k=n) for name in columns}, index=[f"ERR{i + 1}" for i in range(n)]
    )


def save(table, path):
    table.to_csv(path, sep="\t", index_label="sample_id")


@pytest.mark.parametrize("seed", range(15))
def test_any_table_scored_against_itself_has_no_error(tmp_path, seed):
    random = Random(seed)
    others = ["blaSHV-11", "blaSHV-12", "blaTEM", "blaTEM-1", "blaOXA-1", "erm(C)", "aac(6')-Ie/aph(2'')-Ia"]
    columns = [random.choice(RESPELLINGS)(name) for name in random.sample(ALLELES + others, random.randint(1, 12))]
    save(alleles_table(random, columns, (0, 0, 0, 1, 2, -1, "")).assign(country="Peru", year=2019), tmp_path / "t.tsv")
    run = load_study(write(tmp_path / "s.yaml", "truth: {amrfinder: t.tsv}\ntiers: {T: {calls: t.tsv}}")).run()
    assert (run.metrics["fp"] + run.metrics["fn"] == 0).all()
    assert (run.metrics["n_eval"] == run.metrics["n_truth"]).all()
    assert set(run.columns.loc[run.columns["fate"] == "scored", "column"]) == set(columns)


def random_hits(random):
    symbols = [*ALLELES, "blaSHV-11", "blaOXA", "blaOXA-1", "fosA"]
    methods = ["ALLELEX", "BLASTX", "PARTIALX", "INTERNAL_STOP"]
    return [
        hit(random.choice(symbols), f"S{n}", contig_id=random.choice("abc"), method=random.choice(methods))
        for n in range(30)
        for _ in range(random.randint(1, 8))
    ]


def random_assemblies(random):
    columns = [name for name in assembly("") if name not in ("strain", "species", "ST")]
    tokens = [
        name.removeprefix("bla") + mark for name in [*ALLELES, "blaSHV-11"] for mark in ("", "^", ".v1*", "?-70%")
    ]
    return [
        assembly(f"S{n}", **{column: ";".join(random.sample(tokens, 2)) for column in random.sample(columns, 3)})
        for n in range(30)
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("make", [random_hits, random_assemblies])
def test_any_native_file_agrees_with_its_own_conversion(tmp_path, make, seed):
    write(tmp_path / "counts.tsv", command("convert", write(tmp_path / "native.tsv", make(Random(seed)))).stdout)
    for calls, truth in (("native.tsv", "counts.tsv"), ("counts.tsv", "native.tsv")):
        metrics = scored(tmp_path, calls, truth)
        assert (metrics["fp"] + metrics["fn"] == 0).all()
        assert (metrics["n_eval"] == metrics["n_truth"]).all()
        assert metrics["tp"].sum() > 10


def disguised(random, table):
    """The table with its columns respelt, its samples renamed, and both in another order."""
    renamed = random.sample(list(table.index), random.choice([0, 1, len(table)]))
    rename = random.choice([str.lower, "{}_contigs".format, "{}.1".format, lambda name: name.replace("ERR", "ERR00")])
    table = table.rename(index={name: rename(name) for name in renamed}, columns=random.choice(RESPELLINGS))
    return table.sample(frac=1, random_state=random.randrange(99)).sample(
        frac=1, axis=1, random_state=random.randrange(99)
    )


@pytest.mark.parametrize("seed", range(20))
def test_renaming_reordering_and_dropping_leave_the_counts_right_or_stop(tmp_path, seed):
    random = Random(seed)
    truth, calls = (alleles_table(random, random.sample(ALLELES, 11)).iloc[random.randrange(4) :] for _ in range(2))
    expected = {}
    for gene, alleles in FAMILIES.items():
        true, called = (table.filter(items=alleles).max(axis=1).dropna() >= 1 for table in (truth, calls))
        true, called = true.align(called, join="inner")
        if len(true):
            expected[gene.lower()] = [
                sum(true & called),
                sum(~true & called),
                sum(true & ~called),
                sum(~true & ~called),
            ]
    save(disguised(random, truth), tmp_path / "truth.tsv")
    save(disguised(random, calls), tmp_path / "calls.tsv")

    def counts(keys):
        metrics = scored(tmp_path, "calls.tsv", "truth.tsv", keys).query("n_eval > 0").rename(str.lower)
        return metrics[["tp", "fp", "fn", "tn"]].T.to_dict("list")

    panel, refusal = "", None
    try:
        counts("names: loose")
    except InputError as error:
        # The truth lacks an allele that is called, and only a panel can say that it speaks for the family.
        panel, refusal = "panel: panel.yaml\n", str(error)
        entries = (f"  {gene}: {{side: plasmid, mode: presence}}\n" for gene in FAMILIES)
        write(tmp_path / "panel.yaml", "genes:\n" + "".join(entries))
    assert refusal is None or "called with other alleles alone" in refusal
    assert counts(panel + "names: loose") == expected
    try:
        by_default = counts(panel)
    except InputError as error:
        by_default = expected if "look like names there" in str(error) else str(error)
    assert by_default == expected
