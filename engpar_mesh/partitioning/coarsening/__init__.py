"""From a level to a smaller one."""
