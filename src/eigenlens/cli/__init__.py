"""The `eigenlens` command: options in, text out."""
