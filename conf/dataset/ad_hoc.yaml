# Havlicek's artificial data, made for the ZZ map: x2, x5 and x7 decide the label. table.yaml explains the keys.
defaults: [table, _self_]
name: ad_hoc
sample: ad_hoc.parquet # in data/raw
label: "y"
