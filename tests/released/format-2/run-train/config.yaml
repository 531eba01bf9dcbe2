seed: 0
baselines: false
register: null
alias: null
promote: always
output: run-train2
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
  prototypes: auto
  max_contamination: null
  false_positive_rate: 0.01
backend:
  name: exact
compute:
  name: cpu
  workers: null
start_from: null
gradient_starts: 0
columns_from: null
