"""Cell types with their corners, edges and faces: the one table that meshes and files share."""
