"""What the operator, the gateway and the runner say to each other. Private to benchgate."""
