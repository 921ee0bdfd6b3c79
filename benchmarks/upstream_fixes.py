FIXES = {}
