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
