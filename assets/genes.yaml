# What evalkit knows of genes that are on no panel. Names are in lower case, without punctuation or a leading bla.

# A heading is a gene's in any case and without a number if it is one of these, or one of the stems and a letter or two.
families: [acc, act, adc, ampc, blaz, carb, cmy, ctxm, dha, fox, ges, imi, imp, kpc, lap, len, mir, ndm, okp, okpa, okpb,
  oxa, oxy, pdc, per, sco, shv, sme, spm, tem, veb, vim]
stems: [aac, aad, ant, aph, arm, arr, ble, cat, cfr, cml, dfr, ere, erm, flo, fos, lnu, mcr, mec, mef, mph, msr, omp, oqx,
  qac, qep, qnr, rmt, sat, str, sul, tet, van]
# Three small letters are a gene's symbol too, unless they are a word that tables of samples often have.
words: [age, day, icu, lab, mdr, rep, run, set, sex, xdr]

# Their loss gives resistance, so CNVRock scores them for deletion.
lost: [ompk35, ompk36, ramr]

# Klebsiella carries these by nature, and Kleborate leaves them out. A * stands for any allele.
intrinsic: [fosa, fosa5, fosa6, fosa9, fosa10, oqxa*, oqxb*]
