"""The `sals` command. Modules import the models inside their commands, so that help is instant."""
