"""Links a program and runs it in an emulator, keeping a true call stack and checking each call."""
