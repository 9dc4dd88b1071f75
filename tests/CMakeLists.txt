# Each folder adds its own programs. The drivers come last, as they use what the others define.
ferry_add_folders_in(.)
ferry_add_folders_in(drivers)
