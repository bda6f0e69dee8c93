# Acinetobacter baumannii. CNVRock places blaOXA-23 on the chromosome and calls one copy even at zero
# depth, so presence is read from the CRR. CNVRock has no cut-off for presence on CRR: this one is borrowed
# from its cut-off on PCN, and was not fitted. Check it against the histogram of the signal.
genes:
  blaOXA-23:
    side: chromosomal
    mode: presence
    call_threshold: 0.20
    nodes: [blaOXA-23_fam]
    name_contains: [OXA-23 family]
    # The family's alleles in NCBI's database 2026-05-15.1.
    symbols: [
      blaOXA-23, blaOXA-27, blaOXA-49, blaOXA-73, blaOXA-103, blaOXA-105, blaOXA-133, blaOXA-146, blaOXA-165,
      blaOXA-166, blaOXA-167, blaOXA-168, blaOXA-169, blaOXA-170, blaOXA-171, blaOXA-225, blaOXA-239,
      blaOXA-366, blaOXA-398, blaOXA-422, blaOXA-423, blaOXA-435, blaOXA-440, blaOXA-482, blaOXA-483,
      blaOXA-565, blaOXA-657, blaOXA-806, blaOXA-807, blaOXA-808, blaOXA-809, blaOXA-810, blaOXA-811,
      blaOXA-812, blaOXA-813, blaOXA-814, blaOXA-815, blaOXA-816, blaOXA-817, blaOXA-818, blaOXA-893,
      blaOXA-911, blaOXA-966, blaOXA-967, blaOXA-968, blaOXA-969, blaOXA-1095, blaOXA-1216, blaOXA-1221,
      blaOXA-1223, blaOXA-1236, blaOXA-1241, blaOXA-1324, blaOXA-1325, blaOXA-1326]
