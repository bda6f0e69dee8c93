"""Who is in the cohort, what became of each sample, and what the truth says of them."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.explanations import explained_by
from evalkit.analyses.signal import Raw, events_at_thresholds
from evalkit.analyses.tables import Rows, has_columns, included, per_gene, require
from evalkit.events import PRESENCE_ONLY, direction, is_event
from evalkit.frames import EVALUATED, LATER_RUN, NO_CALL, NO_TRUTH, About, GeneRow, by_gene
from evalkit.metrics.errors import signal_says

SAMPLE_COLUMNS = "sample_id gene outcome truth call signal st species measured truth_alleles called_alleles"
SCORED = ["TP", "FP", "FN", "TN"]


def steps(samples: pd.DataFrame, records: pd.DataFrame) -> pd.Categorical:
    """The step of the flow at which each sample ends."""
    evaluated = np.bincount(records.index[records["outcome"].isin(SCORED)], minlength=len(samples)) > 0
    reached = {LATER_RUN: samples["later_run"], NO_TRUTH: ~samples["has_truth"], NO_CALL: ~evaluated}
    codes = np.select(list(reached.values()), range(len(reached)), default=len(reached))
    return pd.Categorical.from_codes(codes, [*reached, EVALUATED])


@has_columns("step n share")
def flow(samples: pd.DataFrame, records: pd.DataFrame, metrics: pd.DataFrame, about: About) -> pd.DataFrame:
    """What became of the samples, step by step: `flow.tsv`."""
    dropped, ending = len(about.dropped_as_leaked), steps(samples, records).value_counts()
    n: dict[str, int] = {"In the holdout": len(samples) + dropped} if about.held_out else {}
    # Without a training list, a 0 here would pass for a check that was never made.
    if dropped or len(about.unverified_tiers) < len(about.checked_against):
        n["Dropped: leaked from training"] = dropped
    n["In the cohort"] = len(samples)
    n |= {f"In the {name[3:]} calls": samples[name].sum() for name in samples.filter(regex="^in_")}
    n["No truth: later run of a BioSample"] = ending[LATER_RUN]
    n["No truth: absent or unknown in the truth"] = ending[NO_TRUTH]
    n["With truth for some gene"] = samples["has_truth"].sum()
    n |= {f"Excluded for {row.gene}": row.n_excluded for row in metrics.itertuples() if row.n_excluded}
    n["Evaluated for some gene"] = ending[EVALUATED]
    n |= {"With a species": samples["species"].count(), "With an ST": samples["st"].count()}
    table = pd.DataFrame(n.items(), columns=["step", "n"])
    return table.assign(share=table["n"] / (len(samples) + dropped))


@has_columns(SAMPLE_COLUMNS)
def listed(records: pd.DataFrame) -> pd.DataFrame:
    """Some records as a reader is shown them. A call that the truth cannot judge is `unconfirmed`."""
    outcome = records["outcome"].astype("str").replace(["no_call", "no_truth"], "")
    return records.assign(outcome=outcome.mask((outcome == "FP") & records["presence_only"], "unconfirmed"))


@has_columns(SAMPLE_COLUMNS, "explained_by signal_says")
def discordant(records: pd.DataFrame, genes: pd.DataFrame, searched: pd.DataFrame, raw: Raw) -> pd.DataFrame:
    """Every false positive and false negative, with `truth` and `call` in copies: `discordant.tsv`."""
    wrong = (records["outcome"].isin(["FP", "FN"]) & ~records["presence_only"]).to_numpy()
    says: list[str] = []
    for gene, rows in zip(genes.itertuples(), map(included, by_gene(records).values()), strict=True):
        truth, call, signal = (rows[name].to_numpy() for name in ("true_event", "called_event", "signal"))
        words = signal_says(truth, call, direction(gene) * signal, events_at_thresholds(rows, gene, raw))
        says += [] if gene.presence_only else words[truth + call == 1].tolist()
    table = listed(records[wrong])
    return table.assign(explained_by=explained_by(records, searched)[wrong], signal_says=pd.array(says, dtype="str"))


@has_columns(SAMPLE_COLUMNS)
def unconfirmed(records: pd.DataFrame) -> pd.DataFrame:
    """The called amplifications that a presence-only truth can neither confirm nor refute: `unconfirmed.tsv`."""
    return listed(records[(records["outcome"] == "FP") & records["presence_only"]])


@has_columns("file kind column gene fate")
def columns(about: About) -> pd.DataFrame:
    """What became of every column of the calls and the truth."""
    return about.columns


@has_columns("source file format n_keys n_bridged_from_biosample n_isolates truth_for")
def sources(about: About) -> pd.DataFrame:
    """Each truth file: what it is, how it is keyed, and which genes are scored against it."""
    return about.sources


@per_gene("mode source n_truth n_events prevalence prevalence_low prevalence_high")
def prevalence(records: pd.DataFrame, gene: GeneRow) -> Rows:
    """How many samples with truth have an event."""
    n, events = records["true_event"].count(), (records["true_event"] == 1).sum()
    require(n, "no sample has truth for it")
    row = {"mode": gene.mode, "source": gene.source, "n_truth": n}
    if gene.presence_only:
        return [row | {"note": PRESENCE_ONLY}]
    low, high = metrics.wilson(events, n)
    return [row | {"n_events": events, "prevalence": events / n, "prevalence_low": low, "prevalence_high": high}]


@per_gene("n_both same_count both_event amrfinder_event_only kleborate_event_only amrfinder_only kleborate_only")
def source_agreement(records: pd.DataFrame, gene: GeneRow, raw: Raw, about: About) -> Rows:
    """AMRFinder+ against Kleborate. The last two columns count samples that only one of them covers."""
    require(len(about.sources) == 2, "the study has a single truth source")
    require({"amrfinder", "kleborate"} <= set(raw[gene.gene]), "only one source has counts")
    amrfinder, kleborate = (raw[gene.gene][source].to_numpy()[records.index] for source in ("amrfinder", "kleborate"))
    events = metrics.count(is_event(gene, amrfinder), is_event(gene, kleborate))
    return [
        {
            "n_both": events.n,
            "same_count": np.sum(amrfinder == kleborate),
            "both_event": events.tp,
            "amrfinder_event_only": events.fn,
            "kleborate_event_only": events.fp,
            "amrfinder_only": np.sum(~np.isnan(amrfinder) & np.isnan(kleborate)),
            "kleborate_only": np.sum(np.isnan(amrfinder) & ~np.isnan(kleborate)),
        }
    ]


@has_columns("grouping group n share")
def composition(samples: pd.DataFrame) -> pd.DataFrame:
    """The cohort by species and by ST, largest first."""
    parts = []
    for column, grouping in (("species", "species"), ("st", "ST")):
        sizes = samples[column].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        parts.append(pd.DataFrame({"grouping": grouping, "group": sizes.index.astype("str"), "n": sizes.to_numpy()}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(share=table["n"] / len(samples))
