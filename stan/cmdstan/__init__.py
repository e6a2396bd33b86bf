"""CmdStan, for any Stan program: finding it, installing it, compiling with it and running what it builds."""
