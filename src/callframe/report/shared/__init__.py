"""What the reports of several commands need."""
