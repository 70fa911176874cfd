"""The operator: the only part that holds cluster credentials and the issuer key."""
