// Write only under docs/. Give no permission flag: this permit takes their place.
@id("docs-only")
permit (principal, action in Action::"write", resource in Directory::"docs");
