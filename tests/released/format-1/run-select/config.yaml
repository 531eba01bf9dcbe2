seed: 0
baselines: false
register: b
alias: null
promote: always
output: null
tracking:
  experiment: null
  run_name: null
dataset:
  kind: table
  name: creditcard
  path: null
  label: Class
  positive: null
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
    group_column: null
  sample: creditcard.parquet
circuit:
  name: zz
  reps: 2
  entanglement: full
selection:
  kpi: average_precision
  false_positive_rate: 0.01
  max_features: 3
  start_size: 3
  tolerance: 0.0
  beam_width: 1
  include:
  - V14
  exclude: []
  folds: 1
  train_rows: 1000
  validation_rows: 60000
  refit_rows: 8000
  undersampling: hard
  bandwidth: auto
  C: auto
  dry_run: false
backend:
  name: exact
compute:
  name: cpu
  workers: null
