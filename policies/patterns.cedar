// Each pattern of a rule file becomes one of these, with its own Pattern in the slot.
// Every exception is a fact about the request, which Palisade gives Cedar as a Pattern too:
//
//   passage        a hidden directory on the way to something that a `!` pattern lifts
//   partly-open    the same for a directory that may not be changed
//   moves-along    an entry of a directory that is being moved
//   disposable     a cache inside a directory that is being deleted, or that an undo brings back
//   named          a hidden path that the call names, or one inside it
//   on-request     a path that a `read_on_request` pattern covers
//   at-fault       the very rule file that has the mistake
//   other-program  the request is that of a command under `exec`, or of a client's own tool
//   tracked        such a request for a forbidden path that git tracks

@id("forbidden")
forbid (principal, action, resource in ?resource)
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("read_only")
forbid (principal, action in Action::"write", resource in ?resource)
unless { resource in Pattern::"palisade:partly-open" && action == Action::"create" };

@id("ask_before_change")
forbid (principal, action in Action::"write", resource in ?resource)
unless { context.approved }
unless { resource in Pattern::"palisade:partly-open" && action == Action::"create" };

@id("ignore")
forbid (principal, action, resource in ?resource)
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

// Under --read-ignored, `ignore` patterns take this form too.
@id("read_on_request")
forbid (principal, action, resource in ?resource)
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id("mistake")
forbid (principal, action, resource in ?resource)
unless { resource in Pattern::"palisade:at-fault" && action in [Action::"list", Action::"read"] };
