"""Change a retargeted motion as little as it takes for position servos alone to play it."""
