"""The one representation that every learner and importer produces."""
