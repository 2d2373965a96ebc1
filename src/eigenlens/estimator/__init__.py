"""The front door: `PCA`, `Scaler` and `covariance`."""
