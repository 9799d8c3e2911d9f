"""Making the finest level's labels meet the goal exactly."""
