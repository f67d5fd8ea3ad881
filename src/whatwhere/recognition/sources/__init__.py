"""Sources of hypotheses. Each is a `HypothesisSource`, which a stage of `pipeline` names."""
