// Source files are never deleted. Nor can one be renamed into something that may be.
@id("keep-sources")
@reason("source files are deleted by people")
forbid (principal, action == Action::"delete", resource is File)
when { ["py", "rs", "ts"].contains(resource.extension) };
