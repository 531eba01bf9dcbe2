seed: 0
baselines: false
register: null
alias: null
promote: always
output: run-select
figures: null
verify: false
tracking:
  experiment: null
  run_name: null
sweep:
  trials: null
decision:
  alert_rate: null
  false_positive_rate: null
  cost:
    alert: null
    miss: 0
    amount: null
dataset:
  kind: table
  name: creditcard
  path: null
  label: Class
  positive: null
  negative: null
  drop:
  - Time
  keep: []
  prevalence: 0.001727485630620034
  read:
    delimiter: null
    decimal: null
    encoding: null
    header: null
    skip_rows: null
    skip_bad_lines: false
    day_first: null
    sheet: null
    missing: []
    text: []
  split:
    method: auto
    validation: 0.2
    test: 0.2
    seed: null
    time_column: null
    validation_from: null
    test_from: null
    gap: 0
    group_column: null
  sample: creditcard.parquet
circuit:
  name: zz
  reps: 2
  entanglement: full
  kernel: fidelity
  gamma: 0.25
  trainable: false
selection:
  kpi: average_precision
  false_positive_rate: 0.01
  max_features: 3
  start_size: 3
  tolerance: 0.0
  significance: 1.0
  strategy: forward
  beam_width: 1
  shortlist: 8
  include:
  - V14
  exclude: []
  folds: 1
  train_rows: 1000
  validation_rows: 60000
  refit_rows: 2000
  undersampling: soft
  loss: auto
  class_weight: auto
  weight_column: null
  scaling: adaptive
  bandwidth: auto
  C: auto
  resamples: 2
  dry_run: false
backend:
  name: exact
compute:
  name: cpu
  workers: null
ship: quantum
