"""Distributed training, for any engine such as Dask or Spark.

The driver runs the usual loop over rounds, so callbacks, checkpoints and the progress bar stay in the user's
process. Each worker holds a shard of the rows, and the workers all-reduce among themselves in native code.

- `driver` sends commands to the workers, and `supervisor` watches them for failures.
- `worker` is what runs on each of them, and `driver_link` keeps it in touch with the driver.
- `messages` are what the two sides exchange.
- `team` serves the compatibility layers, whose whole loop runs on every worker, as in their libraries.

An engine adds only a `supervisor.WorkerGroup`, which starts `worker.run_worker` on each worker and carries
the messages both ways.
"""
