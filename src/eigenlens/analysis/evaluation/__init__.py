"""`evaluate`: whether PCA helps a model to predict."""
