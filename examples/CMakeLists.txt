ferry_add_folders_in(.)
