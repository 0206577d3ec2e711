"""The schedules and the sensors."""
