"""The handlers of incidents, breaches, postmortems and findings."""
