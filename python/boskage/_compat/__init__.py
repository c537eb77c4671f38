"""What the compatibility layers, `boskage.xgboost` and `boskage.lightgbm`, have in common.

A layer translates. It reads its library's tables into `LabelledRows`, and its parameters into a
`TrainingConfig`. A `GrowingModel` then adds rounds through a `TrainingSession`, and gives out its trees as
an immutable `Model`. Training, links and metrics are all native.

Throughout, "the library" is XGBoost or LightGBM, and "native" means Boskage's own.
"""
