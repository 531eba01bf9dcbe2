# Your own images: .npz or .npy arrays, or a folder per class. See docs/data.md.
kind: images
name: null # null takes the file's name
path: null # the file or folder
label: null # the array of classes: its name in the .npz, or a .npy file; null finds it in the .npz
normal: null # the normal class, or a list of them; null where it is evident
anomalous: rest # the anomalous class, a list of them, or rest
size: 8 # the side after resizing, or [height,width]
antialias: true # average over the source pixels; false samples them, as Qibo's tutorial does
split:
  method: auto # stratified, official or first; auto is the file's own split if anomalous=rest
  validation: 0.2 # share of rows that choose models and thresholds
  test: 0.2 # share of rows that are only reported on
  seed: null # null follows the run's seed
  train_rows: null # train on just the first N normal images, as Qibo's tutorial does
