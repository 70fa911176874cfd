"""Sandbox pods: their manifest, their network policy, what their status means, and a run's pool of them."""
