# Acinetobacter baumannii. CNVRock places blaOXA-23 on the chromosome and calls one copy even at zero
# depth, so presence is read from the signal. The cut-off is CNVRock's usual one for presence, not a fitted one.
genes:
  blaOXA-23:
    side: chromosomal
    mode: presence
    call_threshold: 0.20
