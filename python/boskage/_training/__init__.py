"""`train` and `cv`, their shared loop, and the callbacks, losses and metrics that users pass in."""
