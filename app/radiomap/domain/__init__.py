"""Domain types and their validation rules. No I/O."""
