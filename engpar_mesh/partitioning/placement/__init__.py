"""Where the working copy lies: on which ranks, and in what order in memory."""
