"""Starting reads before the program reaches them. Nothing here can change what it does."""
