"""The figures behind the site and the metrics: scores, costs and service targets."""
