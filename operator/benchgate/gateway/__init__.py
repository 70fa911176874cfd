"""The one address that a sandbox pod can reach. It keeps no state and has no access to the cluster."""
