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
  qnrB1: {prevalence: 0.18, fnr: 0.05, fpr: 0.012, alleles: {qnrB1: 1}}
  blaOXA-48: {prevalence: 0.09, fnr: 0.02, fpr: 0.015, alleles: {blaOXA-48: 0.75, blaOXA-181: 0.25}}
  aac6-Ib-cr: {prevalence: 0.277, fnr: 0.0087, fpr: 0.094, alleles: {aac6-Ib-cr: 1}}
# The commonest STs, in order. The rest of the long tail is numbered from 1001.
common_sts: [ST258, ST11, ST307, ST15, ST147, ST512, ST101, ST14, ST16, ST17, ST37, ST45, ST231, ST23, ST395, ST258-1LV]
# The ST whose depth tracks its measured copy number badly.
noisy_st: ST11
species: {Klebsiella pneumoniae: 0.76, Klebsiella variicola: 0.13, Klebsiella quasipneumoniae: 0.11}
normal_crr: 0.84
chromosomal_call_rate: {5000: 0.44, 10000: 0.94, 20000: 0.96, 40000: 0.97}
