"""What the back ends for agent frameworks share."""
