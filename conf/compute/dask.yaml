name: dask
address: null  # tcp://HOST:PORT of a scheduler; null starts a cluster on this machine's loopback
workers: null  # one-core processes of that local cluster; null starts one for each core
timeout: 30  # seconds to wait for the scheduler, and for workers while it has none
gpu: false  # each worker scores the candidates of `select` on its NVIDIA GPU
