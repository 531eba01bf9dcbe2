# What `train` and `select` share.
seed: 0  # of all randomness
baselines: true  # compare with classical methods on the same split
register: null  # name in the model registry
alias: null  # registry alias to move to the new version, such as champion
promote: always  # or if_better: move the alias only if the new version beats its holder on this run's validation rows
output: null  # folder for a copy of the metrics and curves, which DVC reads
figures: null  # svg or pdf: also save each plot in that format, and the circuit whole
verify: false  # rerun a few rows through Qibo's or Qiskit's own simulator, and log the largest difference

tracking:
  experiment: null  # MLflow experiment; null follows MLFLOW_EXPERIMENT_NAME, else Default
  run_name: null  # null names the run after its job and overrides

sweep:
  trials: null  # with -m: tune, by trying this many settings; null runs every combination
