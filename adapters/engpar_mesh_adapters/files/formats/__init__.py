"""The mesh formats that we parse or write ourselves: a module or a folder for each."""
