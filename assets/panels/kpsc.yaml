# The Klebsiella pneumoniae species complex. Thresholds are CNVRock's own.
genes:
  blaSHV:
    side: chromosomal
    mode: amp
    truth_from: kleborate
    threshold: 1.75
    # AMRFinderPlus gives the symbol blaSHV to hits that could as well be LEN or OKP.
    except_hits: [blaSHV-LEN, SHV/LEN, LEN/OKP]
  blaKPC:
    side: plasmid
    mode: presence
    threshold: 0.20
  blaCTX-M:
    side: plasmid
    mode: presence
    threshold: 0.20
    member_thresholds: {blaCTX-M-15: 0.50, blaCTX-M-14: 1.00}
  blaNDM:
    side: plasmid
    mode: presence
    threshold: 0.20
  qnrB1:
    side: plasmid
    mode: presence
    truth_columns: [qnrB1, qnrB]
    threshold: 0.20
    symbols: [qnrB]
    kleborate_columns: [Flq_acquired]
  blaOXA-48:
    side: plasmid
    mode: presence
    truth_columns: [blaOXA-48, blaOXA-48-like]
    threshold: 0.20
    nodes: [blaOXA-48_fam]
    name_contains: [OXA-48 family]
    # The family's alleles in NCBI's database 2026-05-15.1.
    symbols: [
      blaOXA-48, blaOXA-54, blaOXA-162, blaOXA-163, blaOXA-181, blaOXA-199, blaOXA-204, blaOXA-232,
      blaOXA-244, blaOXA-245, blaOXA-247, blaOXA-252, blaOXA-370, blaOXA-405, blaOXA-416, blaOXA-436,
      blaOXA-438, blaOXA-439, blaOXA-484, blaOXA-505, blaOXA-514, blaOXA-515, blaOXA-517, blaOXA-519,
      blaOXA-535, blaOXA-538, blaOXA-546, blaOXA-547, blaOXA-566, blaOXA-567, blaOXA-731, blaOXA-788,
      blaOXA-793, blaOXA-833, blaOXA-894, blaOXA-918, blaOXA-920, blaOXA-922, blaOXA-923, blaOXA-924,
      blaOXA-929, blaOXA-933, blaOXA-934, blaOXA-1012, blaOXA-1038, blaOXA-1039, blaOXA-1055, blaOXA-1119,
      blaOXA-1146, blaOXA-1167, blaOXA-1181, blaOXA-1200, blaOXA-1201, blaOXA-1205, blaOXA-1207, blaOXA-1211,
      blaOXA-1212, blaOXA-1213, blaOXA-1226, blaOXA-1240, blaOXA-1242, blaOXA-1304, blaOXA-1305, blaOXA-1306,
      blaOXA-1307, blaOXA-1308, blaOXA-1309, blaOXA-1371, blaOXA-1382, blaOXA-1384, blaOXA-1385, blaOXA-1396,
      blaOXA-1398, blaOXA-1399, blaOXA-1400, blaOXA-1420, blaOXA-1421, blaOXA-1431, blaOXA-1435, blaOXA-1450]
  aac6-Ib-cr:
    side: plasmid
    mode: presence
    threshold: 0.10
    symbols: ["aac(6')-Ib-cr"]
    kleborate_columns: [AGly_acquired]
