# All 70,000 MNIST images: an 11 MB download, unless path names your copy.
defaults: [images, _self_]
name: mnist_full
download:
  url: https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz
  sha256: 731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1
normal: 0
anomalous: 1
