"""The routes to a decomposition, and the planner that chooses among them."""
