"""`lamarck doctor --drill`: a canary agent tries each guard, in a colony that is thrown away."""
