"""Window models that are learned by boosting. ``docs/training/boosted-detectors.md`` is the manual."""
