"""What is wanted of the robot; one task a file."""
