defaults:
  - dataset: mnist
  - _self_

output: null  # file to write; null builds into the cache
