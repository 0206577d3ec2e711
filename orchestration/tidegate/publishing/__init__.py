"""From accepted batches to a release: plan, build, audit, gate."""
