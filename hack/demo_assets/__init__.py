"""The demo's suite, task images and model, all derived at build time."""
