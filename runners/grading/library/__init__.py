"""What a Python validator can import. These files run in the task's image: Python 3.8, standard library only."""
