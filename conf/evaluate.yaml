defaults:
  - decision
  - _self_

model: ???  # as for predict, or a list [A,B] of which the first is compared with the others
input: ???  # table or images to judge it on
label: null  # the column that holds the class; null is the one that the model was trained with, if it is there
positive: null  # the label value, or list of values, that marks fraud; null follows the model
negative: null  # instead of positive: the label value, or list of values, that is normal
time_column: null  # dates or numbers to report periods by; null follows the model
prevalence: null  # the true rate of positives, if the file is a sample with another rate
register: null  # name under which to register a copy of the first model, with the threshold of decision
alias: null  # registry alias to move to that copy
output: null  # folder for a copy of the metrics, curves and drift
seed: 0  # of the intervals, and of the sample that is kept of a very long file
read: # as for predict
  delimiter: null
  decimal: null
  encoding: null
  header: null
  skip_rows: null
  day_first: null
  sheet: null
  missing: []

tracking:
  experiment: null  # MLflow experiment; null follows MLFLOW_EXPERIMENT_NAME, else Default
  run_name: null  # null names the run after its models and its file
