# Every MNIST zero and one, and 500 of each other digit. images.yaml explains the keys.
defaults: [images, _self_]
name: mnist
sample: mnist.npz # in data/raw
normal: 0
anomalous: 1
