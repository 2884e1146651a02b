"""Isolation trees: `views` and `axes` say what they split, `grow` makes them, `forest` scores."""
