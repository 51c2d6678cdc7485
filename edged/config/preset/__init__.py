"""`preset: residential`: a pure function from a short home file to an ordinary one."""
