"""The live site with actions, and the HTTP API: for whoever is paged, and whoever reads the data."""
