"""The search for the partition that minimizes the objective."""
