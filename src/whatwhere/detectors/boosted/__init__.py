"""Window models that are learned by boosting. ``docs/boosted-detectors.md`` is the manual."""
