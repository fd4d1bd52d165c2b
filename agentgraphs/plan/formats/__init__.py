"""The notations that planners write plans in."""
