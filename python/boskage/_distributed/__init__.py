"""Training on a cluster, whichever engine runs it.

The driver runs the usual loop over rounds, so callbacks, checkpoints and the progress bar are where the
user is. The workers hold the rows and sum among themselves. An engine adds only a `driver.Crew`, which
starts `worker.serve` on each worker and carries `messages` both ways.
"""
