"""Samples that have no row in AMRFinderPlus output: negative if they were run, and otherwise missing."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.readers.amrfinder import AmrFinderCounter
from evalkit.readers.identifiers import look_alikes, stems
from evalkit.readers.samples import read_genotyped

NO_LIST = (
    "Concatenated AMRFinderPlus output has no row for a sample without hits, so such samples count as missing, "
    "not negative. Give the list of samples that were run (truth.samples, or --samples)."
)


def with_all_samples(
    counts: pd.DataFrame, counter: AmrFinderCounter, samples: Path | None, failed: list[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """`counts` by sample, joined by those on the list and those whose files are empty; and any cautions."""
    cautions = {"no_sample_list": NO_LIST} if counter.negatives_unknown and not samples else {}
    passed = read_genotyped(samples) if samples else pd.Series(index=counts.index[:0], dtype=bool)
    absent, crashed = passed.index[~passed.index.isin(counts.index)], pd.Index(failed, dtype="str")
    unknown = passed.index[~passed].append([crashed.difference(counts.index), absent.intersection(stems(crashed))])
    if samples:
        if len(absent) == len(passed):
            cause = f"none of its samples ({examples(passed.index)}) is among the hits' ({examples(counts.index)})"
            raise InputError(samples, cause)
        unlisted = counts.index[~counts.index.isin(passed.index)].difference(counter.hitless_files)
        negative = absent[~absent.isin(unknown)]
        if pair := look_alikes(unlisted, negative) or (look_alikes(negative, unlisted) or ())[::-1]:
            cause = f"{quoted(pair[1])} would count as negative, but the hits have {quoted(pair[0])}"
            raise InputError(samples, f"{cause}; spell each sample alike in both")
        if counter.one_file_each:
            unknown = unknown.append(absent)
        elif len(unlisted) and len(negative):
            cautions["unlisted_hits"] = (
                f"{samples.name} lacks {len(unlisted):,} of the samples with hits ({examples(unlisted)}), while "
                f"{len(negative):,} on it have no hit and count as negative ({examples(negative)}). Check that "
                "these are not the same samples under other names."
            )
    counts = counts.reindex(counts.index.append([absent, unknown]).unique(), fill_value=0.0)
    counts.loc[counts.index.isin(unknown)] = np.nan
    return counts, cautions
