"""From a model's trees to a rule list, and from there to flat statements."""
