"""One finding, and the table of them."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import pandas as pd

from evalkit.wording import listing

Severity = Literal["serious", "warning", "note"]
SEVERITIES = ("serious", "warning", "note")


class Finding(NamedTuple):
    severity: Severity
    kind: str
    genes: str
    text: str


def about_genes(severity: Severity, kind: str, details: dict[str, str], text: str) -> Iterator[Finding]:
    """One line for all the genes that share a finding, each named with its own counts at `{genes}`."""
    if details:
        named = (f"{gene} ({detail})" if detail else gene for gene, detail in details.items())
        yield Finding(severity, kind, ", ".join(details), text.replace("{genes}", listing(named, most=12)))


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """Most serious first."""
    ordered = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
    return pd.DataFrame(ordered, columns=list(Finding._fields))
