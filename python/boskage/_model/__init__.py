"""A trained model: prediction, explanation, plots and files."""
