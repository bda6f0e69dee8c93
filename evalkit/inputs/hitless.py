"""Samples that have no row in AMRFinderPlus output: negative if they were run, and otherwise missing."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.amrfinder import AmrFinderCounter
from evalkit.inputs.identifiers import look_alikes, without_suffix
from evalkit.inputs.samples import read_genotyped

NO_LIST = (
    "Concatenated AMRFinderPlus output has no row for a sample without hits, so such samples count as missing, "
    "not negative. List the samples that were run, in truth.samples or with --samples; convert several files of "
    "calls first, each with its own list."
)


def with_all_samples(
    counts: pd.DataFrame, counter: AmrFinderCounter, samples: Path | None, failed: list[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """`counts` by sample, joined by those on the list and those whose files are empty; and any cautions."""
    if samples is None:
        crashed = pd.Index(failed, dtype="str").difference(counts.index)
        cautions = {"no_sample_list": NO_LIST} if counter.negatives_unknown else {}
        return counts.reindex(counts.index.append(crashed)), cautions

    passed = read_genotyped(samples)
    listed = passed.index
    # A file without hits has only its name, such as ERR1_amr, to say whose it is.
    owners = {name: without_suffix(name, listed) or name for name in [*counter.hitless_files, *failed]}
    counts = counts.drop([name for name in counter.hitless_files if owners[name] != name], errors="ignore")
    hitless, crashed = (pd.Index([owners[n] for n in names], dtype="str") for names in (counter.hitless_files, failed))
    absent = listed[~listed.isin(counts.index)]
    if len(absent) == len(listed) and not hitless.isin(listed).any():
        cause = f"none of its samples ({examples(listed)}) is among the hits' ({examples(counts.index)})"
        raise InputError(samples, cause)
    unknown = listed[~passed].append(crashed.difference(counts.index))
    unlisted = counts.index[~counts.index.isin(listed)].difference(hitless)
    negative = absent[~absent.isin(unknown)]
    if pair := look_alikes(unlisted, negative) or (look_alikes(negative, unlisted) or ())[::-1]:
        cause = f"{quoted(pair[1])} would count as negative, but the hits have {quoted(pair[0])}"
        raise InputError(samples, f"{cause}; spell each sample alike in both")

    cautions = {}
    if counter.one_file_each and (hitless.isin(listed).all() or not counter.negatives_unknown):
        unknown = unknown.append(absent.difference(hitless))
    elif len(unlisted) and len(negative):
        cautions["unlisted_hits"] = (
            f"{samples.name} lacks {len(unlisted):,} of the samples with hits ({examples(unlisted)}), while "
            f"{len(negative):,} on it have no hit and count as negative ({examples(negative)}). Check that "
            "these are not the same samples under other names."
        )
    counts = counts.reindex(counts.index.append([absent, unknown]).unique(), fill_value=0.0)
    counts.loc[counts.index.isin(unknown)] = np.nan
    return counts, cautions
