KnownClass[] classes
