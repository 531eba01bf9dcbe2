seed: 0
baselines: false
register: a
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
  name: ring
  layers: 2
  trash_qubits: null
optimizer:
  name: lbfgs
  epochs: 3
  iterations: 25
  patience: null
  restarts: 0
  keep_best: true
detector:
  encoding: auto
  false_positive_rate: 0.01
backend:
  name: exact
compute:
  name: cpu
  workers: null
start_from: null
columns_from: null
