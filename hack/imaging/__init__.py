"""Builds images with buildah, into a store in the cache, and loads them into the development cluster."""
