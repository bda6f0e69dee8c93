"""One finding, and the table of them."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import pandas as pd

from evalkit.wording import listing

Severity = Literal["serious", "warning", "note"]
SEVERITIES = ("serious", "warning", "note")
FINDING_COLUMNS = ("severity", "kind", "genes", "text", "fact", "advice")


class Finding(NamedTuple):
    """Something to know before trusting the numbers.

    The `fact` is for any reader, and so names no file and no sample. The `advice` is for the author.
    """

    severity: Severity
    kind: str
    genes: str
    fact: str
    advice: str = ""

    @property
    def text(self) -> str:
        return f"{self.fact} {self.advice}".strip()


def about_genes(
    severity: Severity, kind: str, details: dict[str, str], fact: str, advice: str = "", most: int = 12
) -> Iterator[Finding]:
    """One finding for all the genes that share it, each named with its own counts at `{genes}`."""
    if details:
        named = (f"{gene} ({detail})" if detail else gene for gene, detail in details.items())
        yield Finding(severity, kind, ", ".join(details), fact.replace("{genes}", listing(named, most)), advice)


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """The findings as rows, most serious first."""
    ordered = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
    rows = [finding._asdict() | {"text": finding.text} for finding in ordered]
    return pd.DataFrame(rows, columns=list(FINDING_COLUMNS))
