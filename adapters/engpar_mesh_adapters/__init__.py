"""Everything that speaks another system's language. Import it through `engpar_mesh`."""
