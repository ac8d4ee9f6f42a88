"""What any part needs of the machine: storage, locks, signals, processes, the terminal and plug-ins."""
