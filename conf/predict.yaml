defaults:
  - decision
  - backend: exact
  - _self_

model: ???  # models:/NAME@ALIAS, models:/NAME/VERSION, runs:/RUN_ID/model or a folder
input: ???  # table or images to score
output: ???  # .csv or .parquet file to write
keep: null  # input columns to copy beside the scores; null keeps the identifiers
explain: false  # add the three columns that raise each row's score most
seed: 0  # of simulated shots
read: # as dataset.read; null is worked out from the file, and decimal and day_first follow the model
  delimiter: null
  decimal: null
  encoding: null
  header: null
  skip_rows: null
  day_first: null
  sheet: null
  missing: []
  text: []  # has no effect, since the model knows its columns of codes
