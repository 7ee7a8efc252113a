"""Results that are kept from one run to the next, for as long as all that they rest on is unchanged."""
