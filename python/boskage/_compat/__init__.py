"""What `boskage.xgboost` and `boskage.lightgbm` have in common.

Each reads its library's containers into `Rows` and its parameters into a `Plan`. A `Learner` then
drives the engine a round at a time, as both libraries' boosters do.
"""
