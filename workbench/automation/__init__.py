"""What runs unattended: reports, schedules, deliveries and inbound hooks."""
