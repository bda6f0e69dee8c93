# What the simulator imitates. Prevalences and error rates are those of a tier of 10,000. For blaKPC, blaCTX-M,
# blaNDM and aac6-Ib-cr they follow CNVRock's published counts; the others are invented.
genes:
  blaSHV: {prevalence: 0.03, fnr: 0.2, fpr: 0.012, alleles: {blaSHV: 1}}
  blaKPC: {prevalence: 0.139, fnr: 0.022, fpr: 0.00056, alleles: {blaKPC-2: 1}}
  blaCTX-M:
    prevalence: 0.437
    fnr: 0.146
    fpr: 0.173
    alleles: {blaCTX-M-15: 0.8, blaCTX-M-14: 0.1, blaCTX-M-65: 0.07, blaCTX-M-27: 0.03}
    # The planted clone: this ST's carriers are missed far more often.
    missed_in: ST307
  blaNDM: {prevalence: 0.138, fnr: 0.0046, fpr: 0.088, alleles: {blaNDM-1: 0.7, blaNDM-5: 0.3}}
  qnrB1:
    prevalence: 0.18
    fnr: 0.05
    fpr: 0.03
    alleles: {qnrB1: 1}
    # The planted relative: its reads are taken for this gene's, so most false calls lie in its carriers.
    mistaken_for: qnrS1
  blaOXA-48:
    prevalence: 0.09
    fnr: 0.02
    fpr: 0.015
    alleles: {blaOXA-48: 0.65, blaOXA-181: 0.2, blaOXA-232: 0.15}
    # The planted allele: the model's reference lacks it, so it has no column and is always missed.
    unknown_allele: blaOXA-232
  aac6-Ib-cr:
    prevalence: 0.277
    fnr: 0.0087
    fpr: 0.094
    alleles: {aac6-Ib-cr: 1}
    # The planted cut-off: its false calls only just reach it. Those of other plasmid genes look like true ones.
    poor_cutoff: true
# Genes that the truth has and nobody calls, with their prevalences.
other_genes: {qnrS1: 0.1, blaOXA-1: 0.25, blaTEM-1: 0.4, sul1: 0.35}
# The planted failures: this share of isolates lost their plasmids in culture, and show no plasmid gene.
failed_samples: 0.012
# The commonest STs, in order. The rest of the long tail is numbered from 1001.
common_sts: [ST258, ST11, ST307, ST15, ST147, ST512, ST101, ST14, ST16, ST17, ST37, ST45, ST231, ST23, ST395, ST258-1LV]
# The ST whose depth tracks its measured copy number badly.
noisy_st: ST11
species: {Klebsiella pneumoniae: 0.76, Klebsiella variicola: 0.13, Klebsiella quasipneumoniae: 0.11}
normal_crr: 0.84
chromosomal_call_rate: {5000: 0.44, 10000: 0.94, 20000: 0.96, 40000: 0.97}

# The answers that are planted for an evaluation to find. The error rates above already plant three: blaKPC
# plateaus, blaCTX-M keeps improving, and the call rate of blaSHV rises.

# Each tier is trained this many times and run on the holdout. A seed scales the error rates by about `spread`.
seeds: {number: 3, spread: 0.05}
# A second caller, which needs no training. It misses more events than the tiers do, and makes fewer false calls.
rival: {name: simulated_rival, fnr: 0.1, fpr: 0.01}
# For this gene, training helps most in lineages of which the smallest tier saw fewer than `common_from` isolates.
# `share` of the errors that it would mend in the commoner lineages lie in those rarer ones instead.
long_tail: {gene: aac6-Ib-cr, common_from: 10, share: 0.7}
# For this gene, `share` of the largest tier's false positives are real amplifications that the assembly collapsed.
collapsed: {gene: blaSHV, share: 0.75}
# The chance that an isolate is measured by long reads, given that gene's outcome. Others are measured at random.
measured: {discordant: 0.7, true_positive: 0.4}
# Each ST has a home country, which `at_home` of its isolates come from.
countries: {Italy: 0.25, United States: 0.25, China: 0.2, India: 0.12, Brazil: 0.1, Kenya: 0.08}
at_home: 0.6
# Read depth. Isolates with an event that callers tend to miss have `of_missed` times the usual depth.
read_depth: {median: 70, spread: 0.35, of_missed: 0.55}
