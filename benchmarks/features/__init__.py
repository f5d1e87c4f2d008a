"""Times the features that no other part does, through each interface, on inputs of three sizes."""
