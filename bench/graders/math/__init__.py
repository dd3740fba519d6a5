"""Reading a boxed answer, and comparing it with the right one."""
