"""What a rule is and reads, and the reasoning that several rules share."""
