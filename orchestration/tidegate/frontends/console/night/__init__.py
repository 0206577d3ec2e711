"""The pages for whoever is on call: what needs them, and forms for it that work without JavaScript."""
