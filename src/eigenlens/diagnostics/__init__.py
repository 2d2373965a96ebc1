"""T², Q, control limits, contributions, and the other diagnostics of a fitted table."""
