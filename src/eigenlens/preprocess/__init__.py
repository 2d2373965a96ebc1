"""Steps between the raw columns and the fitted ones."""
