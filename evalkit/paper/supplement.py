"""The supplement: the whole study in one file, for a reviewer who has no other."""

import functools
import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from evalkit.analyses.labels import SIMULATED, describe, describe_tiers, exclusions
from evalkit.bundled import NOTEBOOKS
from evalkit.inputs.study_file import ALL
from evalkit.paper import tables
from evalkit.paper.index import Page, index_page
from evalkit.paper.limitations import Limitations
from evalkit.paper.methods import explain_events, methods, subject
from evalkit.paper.privacy import pseudonyms_of
from evalkit.report import display
from evalkit.report.pages import Block, blocks_of, heading, numbered, render, section, under, with_their_headings
from evalkit.study import Study
from evalkit.wording import counted, joined

# Kinds of output that stay on a notebook's own page.
PAGE_KINDS = {"code", "printed", "context", "findings", "methods"}
FIRST_NOTEBOOK = "01_ground_truth"
# Tags that move a cell out of its notebook's section.
MOVING_TAGS = {"summary", "methods", "verification"}
GENES_ON_FIRST_SCREEN = 12
FACTS_BEFORE_APPENDIX = 5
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
    "Q1": "the quarter of the samples with the lowest values, as Q4 is that with the highest",
    "BioSample": "one isolate, which may have been sequenced in several runs",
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
    limitations, pseudonyms = Limitations(study), pseudonyms_of(study.lead)
    supplement = Supplement(study, pages, limitations)
    # The appendix's tables are long, and names are much quicker to find in them than in their HTML.
    title, body, appendix = pseudonyms.hide((study.spec.file.title, supplement.body(), list(supplement.appendix())))
    blocks = list(_with_notes_once(numbered(_with_terms([*body, *supplement.folded(appendix)]), "S")))

    extras: dict[str, str | bytes] = {}
    for block in blocks:
        for file in map(Path, block.files):
            extras[f"supplement_figures/{block.label.replace(' ', '_')}{file.suffix}"] = file.read_bytes()
    if pseudonyms.of:
        extras["sample_key.tsv"] = display.to_tsv(pseudonyms.key())
    text = render("supplement.html", title=title, simulated=study.simulated, blocks=blocks)
    return {"supplement.html": text, "index.html": index_page(study, pages, limitations, list(extras)), **extras}


class Supplement:
    """The first screen, the limitations and the appendix come from the study, and the sections from its notebooks."""

    def __init__(self, study: Study, pages: list[Page], limitations: Limitations) -> None:
        self.study, self.pages, self.limitations = study, pages, limitations
        self.lead = study.lead
        self.facts = tables.fixes_of(self.lead)[["gene", "fact"]]
        self.italic = display.italic_names(self.lead.frames)
        # The study-wide notebooks, the leading run's, and last the user's own.
        chosen = [page for page in pages if page.in_supplement]
        chosen.sort(key=lambda page: (not _has_built_in_name(page), page.run is not None))
        self.notebooks = [(page, _blocks(page)) for page in chosen]

    def body(self) -> list[Block]:
        """Everything before the appendix, in the order of reading."""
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
        return list(self._with_new_scopes(parts))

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
        return [
            block
            for page, blocks in self.notebooks
            for block in blocks
            if tag in block.tags and _is_for_reviewers(block, page)
        ]

    def _first_screen(self) -> Iterator[Block]:
        yield self._say(self._scope())
        results = [self._table(tables.headline_caption(self.lead), display.headline(self.lead.metrics))]
        if len(self.study.spec.file.tiers) > 1:
            paragraphs = (display.marked_up(text, self.italic) for text in self._scaling_answers()[0])
            answer = Block("answer", "</p><p>".join(paragraphs))
            # Below the table of a large panel, the answer would be off the first screen.
            results.insert(0 if len(self.lead.genes) > GENES_ON_FIRST_SCREEN else 1, answer)
        yield from results
        yield from under(self._tagged("summary"), 3)

    def _scope(self) -> str:
        frames, about, file = self.lead.frames, self.lead.about, self.study.spec.file
        samples = f"holdout {about.cohort}" if about.held_out else "its own samples"
        n_seeds = len(self.study.spec.seeds(about.tier, about.cohort))
        has_tiers, has_in_sample = len(file.tiers) > 1, "in-sample" in self.study.metrics["standing"].tolist()
        return joined(
            subject(self.lead),
            f"Unless stated otherwise, results are for {'tier ' * has_tiers}{about.tier} on {samples}",
            f"({about.standing}, n = {len(frames.samples):,}).",
            "A tier is the model trained on one size of training set." * has_tiers,
            "A holdout is a set of samples kept out of training." * about.held_out,
            "In-sample scores are on the training samples themselves." * has_in_sample,
            f"Scores are of the first of {n_seeds} random seeds; tiers are compared by their mean." * (n_seeds > 1),
            explain_events(self.lead),
            exclusions(frames),
        )

    def _scaling_answers(self) -> list[list[str]]:
        """Whether more training data helps: for each holdout, a paragraph on the gains and one on the plateau."""
        gains, plateaus = self.study.sentences("comparisons"), self.study.sentences("plateau")
        answers = []
        for cohort in (cohort for cohort in self.study.runs if cohort in gains | plateaus):
            said = gains.get(cohort, [])
            # Both may tell of the same change in call rate.
            further = [sentence for sentence in plateaus.get(cohort, []) if sentence not in said]
            answers.append([joined(*sentences) for sentences in (said, further) if sentences])
        return answers

    def _limitations(self) -> Iterator[Block]:
        yield heading("Limitations", 2)
        if self.limitations.main:
            yield Block("findings", self.limitations.html(self.italic, advice=False))
        else:
            yield self._say("None of the checks on the inputs and the results found a limitation.")
        if len(self.facts):
            yield heading("What the errors go with, by an exploratory search", 3)
            facts = self.facts.head(FACTS_BEFORE_APPENDIX).itertuples()
            items = "".join(f"<li>{display.marked_up(f'{row.gene}: {row.fact}', self.italic)}</li>" for row in facts)
            yield Block("findings", f'<ul class="findings">{items}</ul>')
            if len(self.facts) > FACTS_BEFORE_APPENDIX:
                yield self._say(f"These have the most MCC at stake. The appendix has all {len(self.facts):,}.")

    def _methods(self) -> Iterator[Block]:
        yield heading("Methods", 2)
        yield from map(self._say, methods(self.study).split("\n\n"))
        yield self._say("A score is shown as 0 or 1 only if it is exactly that, so 0.9997 is shown as 0.999.")
        yield from (block for block in self._tagged("methods") if block.kind != "heading")

    def _sections(self, *, built_in: bool) -> Iterator[Block]:
        for page, blocks in self.notebooks:
            if _has_built_in_name(page) == built_in:
                staying = list(with_their_headings(blocks, functools.partial(_stays, page=page)))
                title = page.name.replace("_", " ")
                yield from section(staying, title, keep_prose=not page.is_unedited)

    def _other_runs(self) -> Iterator[Block]:
        """Later holdouts, a full supplement's in-sample runs, and what an edited first notebook tags for each run."""
        blocks = []
        if later := [text for answer in self._scaling_answers()[1:] for text in answer]:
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
        yield from [heading("The other evaluations", 2), *blocks] if blocks else ()

    def folded(self, appendix: list[tuple[str, str, pd.DataFrame]]) -> Iterator[Block]:
        yield heading("Appendix", 2)
        yield Block("prose", '<p class="print-only">These tables unfold in the HTML version of this supplement.</p>')
        for title, caption, shown in appendix:
            if len(shown):
                yield Block("fold", html.escape(f"{title} ({counted(len(shown), 'row')})"))
                yield self._table(
                    joined(caption, tables.UNCONFIRMED * (display.heading("unconfirmed") in shown)), shown
                )
                yield Block("end-fold")

    def appendix(self) -> Iterator[tuple[str, str, pd.DataFrame]]:
        """The title, caption and `readable` rows of each table."""

        def scores(table: pd.DataFrame, *labels: str) -> pd.DataFrame:
            columns = [
                *labels,
                *tables.count_columns(table),
                *table.columns.intersection(["n_no_call"]),
                *tables.SCORES,
            ]
            return display.readable(table.head(MOST_ROWS), columns, tables.SCORES)

        metrics = tables.every_metric(self.study)
        metrics["cohort"] = list(map(tables.cohort_name, metrics["cohort"], metrics["standing"]))
        caption = "The outcomes of each gene, for each model on each cohort, among the samples with truth and a call."
        yield "Counts and scores of every evaluation", caption, scores(metrics, "cohort", "tier", "gene")

        by_st, least = tables.large_sts(self.lead), self.lead.about.min_group_n
        caption = f"Each gene in each ST with {least:,} or more evaluated samples, the largest ST first.{_cut(by_st)}"
        yield "Scores of each sequence type", caption, scores(by_st, "st", "gene", "n_eval")
        for column in (column for column in self.lead.by_columns if column != "st"):
            groups = tables.with_unconfirmed(self.lead.by(column), self.lead)
            caption = f"Each gene in each group of {column}. Any group N/A has the samples without a value."
            yield f"Scores by {column}", caption + _cut(groups), scores(groups, "gene", groups.columns[1], "n_eval")

        discordant = tables.discordant(self.lead)
        columns = ["sample_id", "gene", "outcome", "truth", "call", "signal", "measured"]
        rows = discordant.head(MOST_ROWS).filter([*columns, "truth_alleles", "called_alleles", "st", "species"])
        rows = rows.loc[:, (rows.notna() & (rows != "")).any()]
        is_numbered = not pseudonyms_of(self.lead).of.keys().isdisjoint(discordant["sample_id"])
        caption = "Each call that differs from the truth. Truth and call are in copies."
        caption = joined(caption, "Samples without a public accession are numbered." * is_numbered)
        yield "Discordant isolates", caption + _cut(discordant), display.readable(rows)

        if len(self.facts) > FACTS_BEFORE_APPENDIX:
            caption = "The results of the exploratory search, by the MCC at stake."
            yield "What the errors go with", caption, display.readable(self.facts)
        caption = "The numbers of the evaluations in which a limitation is similar."
        yield "Limitations in the other evaluations", caption, display.readable(self.limitations.variants_table("fact"))


def _cut(table: pd.DataFrame) -> str:
    return f" These are the first {MOST_ROWS:,} of {len(table):,} rows." if len(table) > MOST_ROWS else ""


def _has_built_in_name(page: Page) -> bool:
    return (NOTEBOOKS / f"{page.name}.ipynb").exists()


def _blocks(page: Page) -> list[Block]:
    """A notebook's blocks, with the paths of their files. What follows a heading on verification goes with it."""
    blocks, moving_level = [], 0
    for block in blocks_of(page.executed()):
        if block.level and (not moving_level or block.level <= moving_level):
            moving_level = block.level if "verification" in block.tags else 0
        tags = block.tags | {"verification"} if moving_level and not block.tags & MOVING_TAGS else block.tags
        blocks.append(replace(block, tags=tags, files=tuple(str(page.folder / name) for name in block.files)))
    return blocks


def _is_for_reviewers(block: Block, page: Page) -> bool:
    # Later notebooks may repeat the first one's findings and scores, for readers who open them alone.
    page_tags = {"page-only"} if page.name == FIRST_NOTEBOOK else {"page-only", "findings", "overview"}
    return block.kind not in PAGE_KINDS and not block.tags & page_tags


def _stays(block: Block, page: Page) -> bool:
    return _is_for_reviewers(block, page) and not block.tags & MOVING_TAGS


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
        # The text may spell a term out itself, as in "sequence type (ST)" or "Q1 to Q4 are".
        unsaid = [term for term in used if not re.search(rf"\( ?{term}s? ?\)|{term} to Q4", text)]
        definitions = [f"{term}, {undefined[term]}" for term in unsaid]
        undefined = {term: meaning for term, meaning in undefined.items() if term not in used}
        yield replace(block, terms=html.escape("; ".join(definitions) + ".")) if definitions else block
