"""dlight and the other default schedules."""
