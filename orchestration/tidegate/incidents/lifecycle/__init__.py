"""Opening, updating, closing and reopening an incident."""
