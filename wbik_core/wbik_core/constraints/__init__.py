"""What must hold, above every task: keeping clear of the robot itself and of obstacles."""
