# All 492 card frauds and 15,000 legitimate payments. table.yaml explains the keys.
defaults: [table, _self_]
name: creditcard
sample: creditcard.parquet # in data/raw
label: Class
drop: [Time] # seconds since the first payment; still usable as split.time_column
prevalence: 0.001727485630620034 # 492 of 284,807 in the full set
