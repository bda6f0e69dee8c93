"""The supplement: the whole study in one file, for a reviewer who has no other."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from evalkit.analyses.labels import SIMULATED, describe, describe_tiers, exclusions
from evalkit.bundled import NOTEBOOKS
from evalkit.inputs.study_file import ALL
from evalkit.paper import manuscript
from evalkit.paper.index import Page, index_page
from evalkit.paper.limitations import Limitations
from evalkit.paper.methods import methods
from evalkit.paper.privacy import Pseudonyms
from evalkit.report import display
from evalkit.report.pages import Block, blocks_of, heading, numbered, render, section, under
from evalkit.study import Study

# Kinds of output that stay on a notebook's own page.
PAGE_KINDS = {"code", "printed", "context", "findings", "methods"}
FIRST_NOTEBOOK = "01_ground_truth"
# Tags that move a cell out of its notebook's section.
MOVING_TAGS = {"summary", "methods", "verification"}
GENES_ON_FIRST_SCREEN = 12
# A browser grows slow with a longer table.
MOST_ROWS = 20_000
# Each is defined below the first paragraph, table or figure that uses it.
TERMS = {
    "MCC": "Matthews correlation coefficient (1 is perfect, 0 is chance)",
    "FNR": "false-negative rate, the share of true events that were missed",
    "FPR": "false-positive rate, the share of samples without the event that were called one",
    "PPV": "positive predictive value, the share of called events that are true",
    "CI": "confidence interval",
    "N/A": "undefined on these samples",
    "ST": "sequence type",
    "TP": "true positive",
    "FP": "false positive",
    "FN": "false negative",
    "TN": "true negative",
    "CRR": "copy ratio: a gene's depth over what the model expects there, relative to the rest of the chromosome",
    "PCN": "plasmid copy number, the depth of a plasmid gene over that of the chromosome",
    "NPV": "negative predictive value, the share of samples called normal that are normal",
    "F1": "the harmonic mean of precision and recall",
    "KS": "Kolmogorov-Smirnov statistic, the largest gap between recall and the false-positive rate",
    "SD": "standard deviation",
    "ROC": "receiver operating characteristic",
    "AUC": "area under the curve",
    "MAE": "mean absolute error",
    "RMSE": "root mean squared error",
    "MAPE": "mean absolute percentage error",
}


def study_pages(study: Study, pages: list[Page]) -> dict[str, str | bytes]:
    """The files at the top of the output folder, by name: the supplement, its figures for print, and the index."""
    limitations, pseudonyms = Limitations(study), Pseudonyms(study)
    blocks = Supplement(study, pages, limitations, pseudonyms).blocks()

    extras: dict[str, str | bytes] = {}
    for block in blocks:
        for file in map(Path, block.files):
            extras[f"supplement_figures/{block.label.replace(' ', '_')}{file.suffix}"] = file.read_bytes()
    if pseudonyms.of:
        extras["sample_key.tsv"] = display.to_tsv(pseudonyms.key())
    text = render("supplement.html", title=study.spec.file.title, simulated=study.simulated, blocks=blocks)
    return {"supplement.html": text, "index.html": index_page(study, pages, limitations, list(extras)), **extras}


class Supplement:
    """The first screen, the limitations and the appendix come from the study, and the sections from its notebooks."""

    def __init__(self, study: Study, pages: list[Page], limitations: Limitations, pseudonyms: Pseudonyms) -> None:
        self.study, self.pages, self.limitations, self.pseudonyms = study, pages, limitations, pseudonyms
        self.lead = study.lead
        self.italic = display.italic_names(self.lead.frames)
        # The study-wide notebooks, the leading run's, and last the user's own.
        chosen = [page for page in pages if page.in_supplement]
        chosen.sort(key=lambda page: (not _has_built_in_name(page), page.run is not None))
        self.notebooks = [(page, _for_reviewers(page)) for page in chosen]

    def blocks(self) -> list[Block]:
        """Everything in the order of reading, with private names replaced and each term defined."""
        parts = [
            *self._first_screen(),
            Block("contents"),
            *self._limitations(),
            *self._methods(),
            *self._sections(built_in=True),
            *section(self._tagged("verification"), "Verification by measured copy numbers"),
            *self._sections(built_in=False),
            *self._other_runs(),
        ]
        # The appendix is made from tables whose names are replaced already, which is much quicker.
        parts = [*map(self.pseudonyms.in_block, self._with_new_scopes(parts)), *self._appendix()]
        return list(_with_notes_once(numbered(_with_terms(parts), "S")))

    def _with_new_scopes(self, blocks: list[Block]) -> Iterator[Block]:
        """A caption names its samples only where they are not those that the first screen names."""
        lead = self.lead.frames
        cohorts = {name: [run.frames for run in runs.values()] for name, runs in self.study.runs.items()}
        said = {describe(lead), describe_tiers([*cohorts.values()])}
        # With several holdouts, each has figures and tables that only the caption tells apart.
        if len(self.study.spec.file.holdouts) < 2:
            said.add(describe_tiers([cohorts[lead.about.cohort]]))
        for block in blocks:
            yield replace(block, scope="" if block.scope in said else block.scope.removesuffix(f" {SIMULATED}."))

    def _say(self, text: str) -> Block:
        return Block("sentence", display.paragraph(text, self.italic))

    def _table(self, caption: str, shown: pd.DataFrame) -> Block:
        caption = f"{caption} {display.explain_uninformative(shown)}"
        return Block("table", display.to_html(shown, self.italic), caption=display.marked_up(caption, self.italic))

    def _tagged(self, tag: str) -> list[Block]:
        return [block for _, blocks in self.notebooks for block in blocks if tag in block.tags]

    def _first_screen(self) -> Iterator[Block]:
        yield self._say(self._scope())
        results = [self._table(manuscript.headline_caption(self.lead), display.headline(self.lead.metrics))]
        if len(self.study.spec.file.tiers) > 1:
            # Below the table of a large panel, the answer would be off the first screen.
            results.insert(0 if len(self.lead.genes) > GENES_ON_FIRST_SCREEN else 1, self._scaling_answer())
        yield from results
        yield from under(self._tagged("summary"), 3)

    def _scope(self) -> str:
        frames, spec = self.lead.frames, self.lead.about
        samples = f"holdout {spec.cohort}" if spec.held_out else "its own samples"
        n_seeds = len(self.study.spec.seeds(spec.tier, spec.cohort))
        sentences = [
            f"Unless stated otherwise, results are for tier {spec.tier} on {samples} "
            f"({spec.standing}, n = {len(frames.samples):,}).",
            "A tier is the model trained on one size of training set, a holdout is a set of samples kept out of "
            "training, and in-sample scores are on the training samples themselves.",
        ]
        if n_seeds > 1:
            sentences.append(f"Scores are of the first of {n_seeds} random seeds; tiers are compared by their mean.")
        return " ".join([*sentences, manuscript.explain_events(self.lead), exclusions(frames)])

    def _scaling_paragraphs(self) -> tuple[list[str], list[str]]:
        """The scaling answer for the first holdout, with any caution that holds for all, and that for the others."""
        gains = self.study.sentence("comparisons").split("\n\n")
        plateaus = self.study.sentence("plateau").split("\n\n")
        # Both may tell of the same change in call rate.
        said = " ".join(gains)
        plateaus = [". ".join(part for part in text.split(". ") if part not in said) for text in plateaus]
        n_holdouts = max(1, self.study.plateau["cohort"].nunique())
        first = [gains[0], " ".join([plateaus[0], *plateaus[n_holdouts:]])]
        return list(filter(str.strip, first)), [*gains[1:], *plateaus[1:n_holdouts]]

    def _scaling_answer(self) -> Block:
        paragraphs, _ = self._scaling_paragraphs()
        return Block("answer", "</p><p>".join(display.marked_up(text, self.italic) for text in paragraphs))

    def _limitations(self) -> Iterator[Block]:
        yield heading("Limitations", 2)
        if self.limitations.main:
            yield Block("findings", self.limitations.html(self.italic, advice=False))
        else:
            yield self._say("None of the checks on the inputs and the results found a limitation.")

    def _methods(self) -> Iterator[Block]:
        yield heading("Methods", 2)
        yield from map(self._say, methods(self.study).split("\n\n"))
        yield self._say("A score is shown as 0 or 1 only if it is exactly that, so 0.9997 is shown as 0.999.")
        yield from (block for block in self._tagged("methods") if block.kind != "heading")

    def _sections(self, *, built_in: bool) -> Iterator[Block]:
        for page, blocks in self.notebooks:
            if _has_built_in_name(page) == built_in:
                staying = [block for block in blocks if not block.tags & MOVING_TAGS]
                title = page.name.replace("_", " ")
                yield from section(staying, title, keep_prose=not page.is_unedited)

    def _other_runs(self) -> Iterator[Block]:
        """Later holdouts, a full supplement's in-sample runs, and what an edited first notebook tags for each run."""
        blocks = []
        if len(self.study.spec.file.holdouts) > 1 and (later := self._scaling_paragraphs()[1]):
            blocks += [heading("Does more training data help on the other holdouts?", 3), *map(self._say, later)]
        for run in (run for runs in self.study.runs.values() for run in runs.values() if run is not self.lead):
            spec, own = self.study.spec.run(run.about.tier, run.about.cohort), []
            if self.study.spec.file.supplement == "full" and spec.cohort == ALL:
                caption = f"The calls against the truth, as in Table S1. {display.gene_notes(run.metrics)}"
                own.append(self._table(caption, display.headline(run.metrics)))
            first = next((page for page in self.pages if page.run == spec), None)
            if first and not first.is_unedited:
                tagged = [block for block in blocks_of(first.executed()) if block.tags & {"findings", "headline"}]
                own += [block for block in tagged if block.kind not in PAGE_KINDS and "page-only" not in block.tags]
            if own:
                blocks += [heading(describe(run.frames), 3), *(replace(block, scope="") for block in own)]
        yield from [heading("The other runs", 2), *blocks] if blocks else ()

    def _appendix(self) -> Iterator[Block]:
        yield heading("Appendix", 2)
        yield Block("prose", '<p class="print-only">These tables unfold in the HTML version of this supplement.</p>')
        for title, caption, shown in self._appendix_tables():
            if len(shown):
                yield Block("fold", html.escape(f"{title} ({len(shown):,} rows)"))
                yield self._table(caption, shown)
                yield Block("end-fold")

    def _appendix_tables(self) -> Iterator[tuple[str, str, pd.DataFrame]]:
        scores, counts = manuscript.SCORES, manuscript.COUNTS
        yield (
            "Counts and scores of every run",
            "True and false positives and negatives of each gene in each run, among samples with truth and a call.",
            display.readable(self.study.metrics, ["cohort", "tier", "gene", *counts, "n_no_call", *scores], scores),
        )
        least = self.study.spec.settings.min_group_n
        by_st = manuscript.large_sts(self.lead)
        yield (
            "Scores of each sequence type",
            f"Each gene in each ST with {least:,} or more evaluated samples.{_cut(by_st)}",
            display.readable(by_st.head(MOST_ROWS), ["gene", "st", "n_eval", *counts, *scores], scores),
        )
        for column in (column for column in self.lead.by_columns if column != "st"):
            groups = self.pseudonyms.in_table(self.lead.by(column))
            yield (
                f"Scores by {column}",
                f"Each gene in each group of {column}. The group N/A has the samples without a value.{_cut(groups)}",
                display.readable(groups.head(MOST_ROWS), ["gene", column, "n_eval", *counts, *scores], scores),
            )
        discordant = self.lead.discordant
        columns = ["sample_id", "gene", "outcome", "truth", "call", "signal", "measured"]
        columns += ["truth_alleles", "called_alleles", "st", "species"]
        rows = discordant.head(MOST_ROWS).filter(columns)
        rows = rows.loc[:, (rows.notna() & (rows != "")).any()]
        named = self.pseudonyms.in_table(rows)
        renamed = "" if named.equals(rows) else " Samples without a public accession are numbered."
        yield (
            "Discordant isolates",
            f"Each call that differs from the truth. Truth and call are in copies.{renamed}{_cut(discordant)}",
            display.readable(named),
        )
        variants = self.limitations.variants_table("fact")
        yield (
            "Limitations in the other runs",
            "The numbers of the runs in which a limitation is similar.",
            display.readable(variants.assign(text=[self.pseudonyms.in_text(text) for text in variants["text"]])),
        )


def _cut(table: pd.DataFrame) -> str:
    return f" These are the first {MOST_ROWS:,} of {len(table):,} rows." if len(table) > MOST_ROWS else ""


def _has_built_in_name(page: Page) -> bool:
    return (NOTEBOOKS / f"{page.name}.ipynb").exists()


def _for_reviewers(page: Page) -> list[Block]:
    """A notebook's blocks that belong in the supplement, with the paths of their files."""
    # Later notebooks may repeat the first one's findings and scores, for readers who open them alone.
    page_tags = {"page-only"} if page.name == FIRST_NOTEBOOK else {"page-only", "findings", "overview"}
    return [
        replace(block, files=tuple(str(page.folder / name) for name in block.files))
        for block in blocks_of(page.executed())
        if block.kind not in PAGE_KINDS and not block.tags & page_tags
    ]


def _with_notes_once(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, with a reference in the place of long notes that an earlier caption has."""
    first_with: dict[str, str] = {}
    for block in blocks:
        first = first_with.setdefault(block.notes, block.label)
        repeated = first != block.label and len(block.notes) > 100
        yield replace(block, notes=f"The notes to {first} hold here too.") if repeated else block


def _with_terms(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, each with the definitions of the terms that it is the first to use."""
    undefined = dict(TERMS)
    for block in blocks:
        # A heading's terms are defined by what follows it.
        text = "" if block.kind in ("heading", "fold") else replace(block, content=block.content[:20_000]).text
        used = [term for term in undefined if re.search(rf"\b{term}s?\b", text)]
        # The text may spell a term out itself, as in "sequence type (ST)".
        definitions = [f"{term}, {undefined[term]}" for term in used if not re.search(rf"\( ?{term}s? ?\)", text)]
        undefined = {term: meaning for term, meaning in undefined.items() if term not in used}
        yield replace(block, terms=html.escape("; ".join(definitions) + ".")) if definitions else block
