"""What a model takes and gives at each level, and the attributes that record it."""
