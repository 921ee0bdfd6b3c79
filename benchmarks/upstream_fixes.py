
FIXES = {}
