"""Running every stage of a compilation on the user's inputs, and saying where results change."""
