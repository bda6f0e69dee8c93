from types import SimpleNamespace

from evalkit.finding import Finding, as_table
from evalkit.paper.limitations import Limitations


def merged(**findings):
    """The limitations of a study with these tiers, of which the last leads."""
    runs = {
        tier: SimpleNamespace(findings=as_table(found), about=SimpleNamespace(tier=tier, cohort="h"))
        for tier, found in findings.items()
    }
    return Limitations(SimpleNamespace(runs={"h": runs}, lead=[*runs.values()][-1], findings=as_table([]), callers=[]))


def facts(limitations):
    return [limitation.finding.fact for limitation in limitations]


def test_one_warning_with_other_numbers_is_said_once():
    found = merged(**{tier: [Finding("warning", "off", "g", f"g is off by {tier}.")] for tier in "ABC"})
    assert facts(found.main) == ["g is off by C."]
    assert found.where(found.main[0]) == ("", "Found in C on holdout h. Similar in every other evaluation.")
    assert facts(found.variants) == ["g is off by B.", "g is off by A."]


def test_the_same_words_are_never_repeated():
    found = merged(**{tier: [Finding("note", "typed", "", "Few are typed.")] for tier in "ABC"})
    assert (facts(found.main), found.variants) == (["Few are typed."], [])
    assert found.where(found.main[0]) == ("", "Found in every tier on holdout h.")


def test_another_run_adds_another_gene_another_kind_or_a_worse_case():
    found = merged(
        A=[Finding("warning", "off", "h", "h is off."), Finding("note", "other", "", "Another thing.")],
        B=[Finding("serious", "off", "g", "g is far off.")],
        C=[Finding("warning", "off", "g", "g is off.")],
    )
    assert facts(found.main) == ["g is far off.", "g is off.", "h is off.", "Another thing."]


def test_a_further_gene_of_a_similar_finding_is_named():
    found = merged(A=[Finding("note", "off", "g, h", "Both are off.")], B=[], C=[Finding("note", "off", "g", "Off.")])
    assert facts(found.main) == ["Off."]
    assert found.where(found.main[0])[1].endswith("Similar in A on holdout h, there also for h.")


def test_a_fact_about_another_run_names_that_run_first():
    found = merged(A=[Finding("serious", "never", "g", "The caller never calls g.", "Look.")], B=[])
    assert "</b> In A on holdout h: The caller never calls g.</li>" in found.html([], advice=False)
