"""The trusted container of a sandbox pod. It holds the token, drives the task container and records all.

It starts no thread or process, since the code under test may have used up the pod's share of those.
"""
