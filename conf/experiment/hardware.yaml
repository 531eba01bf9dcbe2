# @package _global_
# An autoencoder for a real device: gates between neighbours only, at the depth that does best under noise.
defaults:
  - override /circuit: line

circuit:
  layers: 8

detector:
  prototypes: 0  # as on any noisy backend, so that a model that is trained exactly suits one too
