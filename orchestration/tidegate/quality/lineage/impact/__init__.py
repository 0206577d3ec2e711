"""Who has the bad data: a walk forward over what really ran."""
