# One run of the simulated example, for plain papermill at the top of a checkout:
#   papermill notebooks/03_plasmid.ipynb reports/03_plasmid.ipynb -f params/example_run.yaml
study: assets/example/study.yaml
tier: "0.6K"
holdout: phase1
out_dir: reports/example_run
