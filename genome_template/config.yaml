model: default  # an alias from the colony's settings
