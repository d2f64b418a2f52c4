"""Online models that learn with River's estimators. Each can be used without the engine."""
