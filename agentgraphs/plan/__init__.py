"""Plans: reading them, checking them and running them."""
