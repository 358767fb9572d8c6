"""Pure rules for a schedule with a placement: its shares, and the make-before-break moves between them."""
