"""Pictures of a model: an HTML page for an artifact, and DOT for any IR."""
