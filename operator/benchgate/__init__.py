"""benchgate: a Kubernetes operator that gates a model's release on signed benchmark evidence."""

__version__ = "0.1.0"
