"""What must hold above every task; one constraint a file."""
