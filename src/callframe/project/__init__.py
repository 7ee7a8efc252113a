"""What a project keeps beside its code: configuration, baselines and suppression comments."""
