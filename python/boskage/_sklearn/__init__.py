"""The scikit-learn estimators. Importing scikit-learn is slow, so `boskage` imports these on first use."""
