"""One entry for each rule: its check, its words, its explanation and its examples. Rules only read."""
