# All 284,807 card payments: a 151 MB download, unless path names your copy.
defaults: [table, _self_]
name: creditcard_full
download:
  url: https://storage.googleapis.com/download.tensorflow.org/data/creditcard.csv
  sha256: 76274b691b16a6c49d3f159c883398e03ccd6d1ee12d9d8ee38f4b4b98551a89
label: Class
drop: [Time] # seconds since the first payment; still usable as split.time_column
