"""Fitting a vertex sample and assigning the remaining vertices."""
