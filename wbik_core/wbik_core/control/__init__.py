"""All run-time decisions. There is no clock, thread or socket here: time is an argument."""
