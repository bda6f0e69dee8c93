# A study file for CNVRock's four tiers. Copy it beside your data, and correct the paths, which are relative to it.
title: CNVRock scaling study
truth:
  amrfinder: amrfinder_gt_expansion.tsv
  kleborate: kpsc_expansion_kleborate_gt_runlevel.tsv
metadata: kpsc_expansion_metadata.tsv
tiers:
  5K: {calls: results/5k, training: subset_5k.tsv}
  10K: {calls: results/10k, training: subset_10k.tsv}
  20K: {calls: results/20k, training: subset_20k.tsv}
  40K: {calls: results/40k, training: subset_40k.tsv}
holdouts:
  phase1:
    truth: {amrfinder: amrfinder_gt_training.tsv}
    metadata: kpsc_sample_metadata.tsv
    calls: {5K: results/phase1_5k, 10K: results/phase1_10k, 20K: results/phase1_20k, 40K: results/phase1_40k}
