# @package _global_
# An autoencoder for a real device: gates between neighbours only, at the depth that does best under noise.
defaults:
  - override /circuit: line

circuit:
  layers: 8

detector:
  prototypes: 0  # scores then span a wider range, which stands out of a device's noise
