# Your own table: CSV, Parquet, Excel or another format of docs/data.md.
kind: table
name: null # null takes the file's name
path: null # the file, or a folder of Parquet files
label: null # the column that holds the class; null for unlabelled rows
positive: null # the label value, or list of values, that marks fraud; null where it is evident
negative: null # instead of positive: the label value, or list of values, that is normal; all others are positive
drop: [] # columns to leave out
keep: [] # columns to use although they look like identifiers
prevalence: null # the true rate of positives, if the file is a sample with another rate
read: # null is worked out from the file
  delimiter: null # comma, semicolon, tab, space, pipe or one character
  decimal: null # point or comma
  encoding: null # such as cp1252 or utf-16; null is UTF-8
  header: null # false if the file has no column names
  skip_rows: null # lines above the header
  skip_bad_lines: false # true skips and counts the lines that have too few or too many values
  day_first: null # true if 01/02/2024 is 1 February
  sheet: null # the name of a workbook's sheet; null takes the largest
  missing: [] # more spellings of a missing value, such as [-999,unknown]
  text: [] # columns of numeric codes, to be read as categories
split:
  method: auto # stratified, time or group; auto follows whichever column is set below
  validation: 0.2 # share of rows that choose models and thresholds
  test: 0.2 # share of rows that are only reported on
  seed: null # null follows the run's seed
  time_column: null # train on the earliest rows and test on the latest
  validation_from: null # with time_column: the first date that validates, such as 2025-05-01; null follows the shares
  test_from: null # with time_column: the first date that is tested
  gap: 0 # with time_column: days left out before the validation and the test rows, for labels that arrive late
  group_column: null # keep each customer's (or other group's) rows together
