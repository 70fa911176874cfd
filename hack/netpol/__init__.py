"""NetworkPolicy for the development cluster, whose bridge network has none of its own."""
