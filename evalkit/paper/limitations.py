"""The findings of every run of a study, merged so that each is said once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from evalkit.finding import SEVERITIES, Finding
from evalkit.inputs.study_file import ALL
from evalkit.report.display import finding_html, marked_up
from evalkit.study import Study
from evalkit.wording import listing

# A tier or caller, and a cohort.
RunName = tuple[str, str]


@dataclass
class Limitation:
    """A finding, the runs that raise it in these very words, and those that raise it with other numbers."""

    finding: Finding
    runs: list[RunName] = field(default_factory=list)
    similar_runs: list[RunName] = field(default_factory=list)
    further_genes: list[str] = field(default_factory=list)


class Limitations:
    """`main` has each kind of finding as the most important run has it. `variants` has the other runs' versions.

    Another run's version is among the main ones too, if it is more serious or concerns quite other genes.
    """

    def __init__(self, study: Study) -> None:
        self._models = {cohort: list(runs) for cohort, runs in study.runs.items()}
        self._n_runs = sum(map(len, self._models.values()))
        self._callers = study.callers
        self._lead = (study.lead.about.tier, study.lead.about.cohort)
        self.main = [Limitation(finding) for finding in _findings(study.findings)]
        self.variants: list[Limitation] = []
        for name in self._by_importance():
            self._add(name, _findings(study.runs[name[1]][name[0]].findings))
        for found in (self.main, self.variants):
            found.sort(key=lambda limitation: SEVERITIES.index(limitation.finding.severity))

    def _by_importance(self) -> list[RunName]:
        """The leading run, the other tiers from the largest with holdouts first, and then the other callers."""
        names = [(model, cohort) for cohort, models in self._models.items() for model in reversed(models)]
        return sorted(names, key=lambda name: (name != self._lead, name[0] in self._callers))

    def _add(self, run: RunName, findings: list[Finding]) -> None:
        earlier = list(self.main)
        for finding in findings:
            same = next((known for known in self.main + self.variants if known.finding.fact == finding.fact), None)
            covering = _covering(finding, earlier)
            if same is None:
                same = Limitation(finding)
                (self.variants if covering else self.main).append(same)
            same.runs.append(run)
            if covering and same not in self.main:
                named = {gene for known in covering for gene in _genes(known.finding) + known.further_genes}
                covering[0].further_genes += [gene for gene in _genes(finding) if gene not in named]
                for known in covering:
                    known.similar_runs.append(run)

    def name_runs(self, runs: list[RunName]) -> str:
        """Such as "5K and 10K on holdout phase1; every tier on its own samples"."""
        if len(self._models) > 1 and len(set(runs)) == self._n_runs:
            return "every evaluation"
        parts = []
        for cohort, models in self._models.items():
            named = [model for model in models if (model, cohort) in runs]
            tiers = [model for model in models if model not in self._callers]
            if len(tiers) > 2 and set(tiers) <= set(named):
                named = ["every tier", *(model for model in named if model in self._callers)]
            if named:
                own = "its own samples" if len(named) == 1 else "their own samples"
                parts.append(f"{listing(named, most=20)} on {own if cohort == ALL else f'holdout {cohort}'}")
        return "; ".join(parts)

    def html(self, italic: Sequence[str], *, advice: bool) -> str:
        """The main limitations as a list, each with the runs that it is about and perhaps its advice."""
        items = []
        for limitation in self.main:
            finding = limitation.finding
            before, after = self.where(limitation)
            markup = marked_up(f"{before} {finding.fact}", italic)
            if after:
                markup += f' <span class="where">{marked_up(after, italic)}</span>'
            if advice and finding.advice:
                markup += f' <span class="advice">{marked_up(finding.advice, italic)}</span>'
            items.append(finding_html(finding.severity, markup))
        return f'<ul class="findings">{"".join(items)}</ul>'

    def where(self, limitation: Limitation) -> tuple[str, str]:
        """The words before and after a limitation that say which runs it is about.

        Runs other than the leading one are named first, or a reader would take the fact for one about the main scores.
        """
        if not limitation.runs or self._n_runs == 1:
            return "", ""
        runs, similar = self.name_runs(limitation.runs), self._similar(limitation)
        if self._lead in limitation.runs:
            return "", f"Found in {runs}. {similar}".strip()
        return f"In {runs}:", similar

    def _similar(self, limitation: Limitation) -> str:
        similar = [run for run in limitation.similar_runs if run not in limitation.runs]
        if not similar:
            return ""
        others = (
            "every other evaluation" if len({*similar, *limitation.runs}) == self._n_runs else self.name_runs(similar)
        )
        further = f", there also for {listing(limitation.further_genes, 12)}" if limitation.further_genes else ""
        return f"Similar in {others}{further}."

    def variants_table(self, column: str) -> pd.DataFrame:
        """The variants as rows, with their `fact` or their whole `text`."""
        rows = [
            (variant.finding.severity, self.name_runs(variant.runs), getattr(variant.finding, column))
            for variant in self.variants
        ]
        return pd.DataFrame(rows, columns=["severity", "Evaluations", "text"])


def _findings(table: pd.DataFrame) -> list[Finding]:
    return [Finding(*row) for row in table[list(Finding._fields)].itertuples(index=False)]


def _genes(finding: Finding) -> list[str]:
    return finding.genes.split(", ") if finding.genes else []


def _covering(finding: Finding, known: list[Limitation]) -> list[Limitation]:
    """The known limitations of this finding's kind that are at least as serious, and share a gene with it."""
    genes, rank = set(_genes(finding)), SEVERITIES.index(finding.severity)
    return [
        other
        for other in known
        if other.finding.kind == finding.kind
        and SEVERITIES.index(other.finding.severity) <= rank
        and (not genes or genes.intersection(_genes(other.finding)))
    ]
