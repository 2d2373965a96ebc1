"""The eigensolvers, their costs, and the planner that chooses among them."""
