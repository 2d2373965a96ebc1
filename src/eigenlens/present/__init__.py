"""Text, tables, figures and the report."""
