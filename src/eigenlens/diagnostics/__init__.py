"""T², Q, control limits, contributions, and all else that is measured of a fitted table."""
